#include "executor/product_router.hpp"

#include <cfenv>

#include "executor/clock.hpp"
#include "executor/kernel.hpp"
#include "executor/matmul_loops.hpp"
#include "executor/own_work.hpp"
#include "executor/product_table.hpp"
#include "executor/size_class.hpp"
#include "executor/small_array.hpp"
#include "executor/thread_limit.hpp"
#include "stack_room.hpp"

namespace linwise {
namespace {

constexpr Index kShortestStack = 4;
// Below this many real multiply-adds a BLAS is within 0.2 µs of any kernel.
constexpr Index kLeastWork = 1 << 14;
// Longer sides may count points, as in ops/lengths.py. The kernels' own limits are no higher.
constexpr std::uint64_t kLongestFixedSide = 64;

// Never destroyed: daemon threads may multiply while the process exits.
ProductTable* products = nullptr;
PyObject* product_server = nullptr;

bool is_complex(const LoopCall& call) { return PyTypeNum_ISCOMPLEX(call.type); }
bool is_double(const LoopCall& call) { return call.type == NPY_DOUBLE || call.type == NPY_CDOUBLE; }
Index item_size(const LoopCall& call) { return 4 << is_complex(call) << is_double(call); }

double terms_each(const LoopCall& call) {
  return static_cast<double>(call.rows(0) * call.cols(0)) * call.cols(1);
}

double multiply_adds(const LoopCall& call) {
  return call.count() * terms_each(call) * (is_complex(call) ? 4 : 1);
}

bool is_dense(const LoopCall& call, int operand) {
  const Index size = item_size(call), cols = call.cols(operand);
  return (cols == 1 || call.col_step(operand) == size) &&
         (call.rows(operand) == 1 || call.row_step(operand) == cols * size);
}

// Why a product is left to NumPy whatever the timings say, or null.
const char* obstacle_to(const LoopCall& call) {
  const double work = multiply_adds(call);
  if (call.count() < kShortestStack) {
    if (work < kLeastWork) return "too small to gain";
    if (call.rows(0) == 1 || call.cols(1) == 1) return "memory limits a product with a vector";
  }
  if (work == 0) return "an operand is empty";
  Index steps = 0;
  for (int i = 0; i < 9; ++i) steps |= call.steps[i];
  if (steps & (item_size(call) - 1)) return "a stride is no whole number of entries";
  const bool is_apart = call.count() == 1 || std::abs(call.stack_step(2)) >=
                                                 call.rows(2) * call.cols(2) * item_size(call);
  return is_apart && is_dense(call, 2) ? nullptr : "the result is not in C order";
}

// Where no wisdom tells products apart, all those whose sizes round up to the same powers of two
// share a plan. Otherwise only the lengths are rounded.
ProductKey key_of(const LoopCall& call, bool is_coarse) {
  std::uint64_t kind = (std::uint64_t(blas_thread_count()) << 8 | call.type) << 1 | is_coarse;
  const Index size = item_size(call);
  for (int i = 0; i < 2; ++i) kind = kind << 1 | (call.stack_step(i) == 0);
  const std::uint64_t count = call.count(), m = call.sizes[1], k = call.sizes[2], n = call.sizes[3];
  if (is_coarse)
    return {kind, std::bit_ceil(count), std::bit_ceil(m), std::bit_ceil(k), std::bit_ceil(n)};
  for (int i = 0; i < 2; ++i) {
    const Index rows = call.rows(i);
    kind = kind << 5 | is_dense(call, i) << 4 | (call.row_step(i) == size) << 3 |
           (call.col_step(i) == rows * size) << 2 | (call.stack_step(i) == size) << 1 |
           (call.stack_step(i) == rows * call.cols(i) * size);
  }
  const auto keyed = [&](std::uint64_t side, std::uint64_t others) {
    return count == 1 && side > kLongestFixedSide && side >= 4 * others ? rounded_up(side) : side;
  };
  return {kind, rounded_up(count), keyed(m, std::max(k, n)), keyed(k, std::max(m, n)),
          keyed(n, std::max(m, k))};
}

// NumPy redoes the products that are not finite, and so raises its own flags.
void run_kernel(const ProductPlan& plan, const LoopCall& call) {
  const Index size = item_size(call), count = call.count();
  const int shift = std::countr_zero(static_cast<std::size_t>(size));
  Operand operands[3];
  for (int i = 0; i < 3; ++i) {
    const Index rows = call.rows(i), cols = call.cols(i);
    operands[i] = {call.data[i],
                   size,
                   rows,
                   cols,
                   rows == 1 ? 1 : call.row_step(i) >> shift,
                   cols == 1 ? 1 : call.col_step(i) >> shift,
                   call.stack_step(i) >> shift};
  }
  SmallArray<Status, 256> statuses(count);
  std::fill(statuses.begin(), statuses.end(), Status::kSound);
  const Operand status_operand{statuses.data(), sizeof(Status), 1, 1, 1, 1, 1};
  const auto scalar = static_cast<Scalar>(2 * is_complex(call) + is_double(call));

  // A finite result has earned none of these; padding and idle lanes may have.
  constexpr int kOfInfinities = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;
  const int before = std::fetestexcept(kOfInfinities);
  bool is_out_of_memory = false;
  const auto run = [&] {
    try {
      plan.kernel->run({scalar, count, operands, &status_operand, plan.tuning, nullptr},
                       plan.options.get());
    } catch (const std::bad_alloc&) {
      is_out_of_memory = true;
    }
  };
  has_stack_left(kStackForOurKernels) ? run() : run_on_large_stack(run);
  if (const int raised = std::fetestexcept(kOfInfinities) & ~before) std::feclearexcept(raised);

  if (is_out_of_memory) return call.leave_to_numpy();
  for_each_doubtful(statuses, [&](Index position) { call.leave_to_numpy(position); });
}

// Python finds the route, and may serve this call itself; see `Verdict` in interpose/products.py.
// Then the plan is `kPython`.
ProductPlan consult_planner(const ProductKey& key, bool is_coarse, const LoopCall& call) {
  ProductPlan plan{};
  with_gil([&] {
    const Ref serve = shared_global(product_server);
    const Ref sizes(Py_BuildValue("innnn", int{is_coarse}, Index(key[1]), Index(key[2]),
                                  Index(key[3]), Index(key[4])));
    const Ref verdict = serve && sizes ? call.shown_to(serve.get(), sizes.get()) : Ref();
    PyObject *run, *meter;
    int is_by_size, is_done;
    if (!verdict || verdict.get() == Py_None ||
        !PyArg_ParseTuple(verdict.get(), "OO!pp", &run, &PyArray_Type, &meter, &is_by_size,
                          &is_done)) {
      return;
    }
    if (const Binding* binding = binding_of(run); binding && !binding->lapack) {
      plan = {ProductPlan::kKernel, binding->kernel, binding->options, binding->tuning};
    } else if (is_by_size || run != Py_None) {
      plan.server = is_by_size ? ProductPlan::kBySize : ProductPlan::kPython;
    }
    const CriticalSection section(native_module);
    if (serve.get() == product_server) products->insert(key, plan, meter);
    if (plan.server == ProductPlan::kPython && !is_done) plan.server = ProductPlan::kNumpy;
  });
  return plan;
}

ProductPlan plan_for(const LoopCall& call, bool is_coarse) {
  const ProductKey key = key_of(call, is_coarse);
  ProductPlan plan{ProductPlan::kPython, {}, {}, {}};
  products->find(key, [&](const ProductPlan& known, Meter& meter) {
    if (known.server == ProductPlan::kPython || meter.is_due()) return;
    meter.count();
    plan = known;
  });
  return plan.server == ProductPlan::kPython ? consult_planner(key, is_coarse, call) : plan;
}

// False if it is left to NumPy.
bool serve_product(const LoopCall& call) {
  ProductPlan plan = plan_for(call, true);
  if (plan.server == ProductPlan::kBySize) plan = plan_for(call, false);
  try {
    if (plan.server == ProductPlan::kKernel) run_kernel(plan, call);
  } catch (const std::bad_alloc&) {
    return false;
  }
  return plan.server != ProductPlan::kNumpy;
}

void route_product(const LoopCall& call) {
  if (obstacle_to(call) || !may_route() || !serve_product(call)) call.leave_to_numpy();
}

// Answers for the call that the loop would get for Python's a, b and product.
template <class Answer>
PyObject* about_stacks(PyObject* args, Answer answer) {
  PyArrayObject* views[3];
  if (!PyArg_ParseTuple(args, "O!O!O!", &PyArray_Type, &views[0], &PyArray_Type, &views[1],
                        &PyArray_Type, &views[2])) {
    return nullptr;
  }
  npy_intp steps[9];
  char* data[3];
  for (int i = 0; i < 3; ++i) {
    if (PyArray_NDIM(views[i]) != 3) return PyErr_Format(PyExc_ValueError, "expected stacks");
    data[i] = PyArray_BYTES(views[i]);
    steps[i] = PyArray_STRIDE(views[i], 0);
    std::copy_n(PyArray_STRIDES(views[i]) + 1, 2, steps + 3 + 2 * i);
  }
  const npy_intp *a = PyArray_DIMS(views[0]),
                 sizes[] = {a[0], a[1], a[2], PyArray_DIM(views[1], 2)};
  const int type = PyArray_TYPE(views[0]);
  return answer(LoopCall{data, sizes, steps, nullptr, original_loops[type], type});
}

}  // namespace

PyObject* route_products(PyObject*, PyObject* args) {
  return translating([&]() -> PyObject* {
    PyObject *ufunc, *serve;
    if (!PyArg_ParseTuple(args, "OO", &ufunc, &serve)) return nullptr;
    const CriticalSection section(native_module);
    if (!products) {
      products = new ProductTable;
      after_fork_in_child([] { products->break_locks(); });
    }
    products->clear();
    Py_XSETREF(product_server, Py_NewRef(serve));
    return replace_loops(kLoopsOf<route_product>, Loops::kInexact, ufunc);
  });
}

PyObject* restore_products(PyObject*, PyObject* ufunc) {
  const CriticalSection section(native_module);
  Py_CLEAR(product_server);
  return replace_loops({}, Loops::kNone, ufunc);
}

PyObject* why_not_routed(PyObject*, PyObject* args) {
  return about_stacks(args,
                      [](const LoopCall& call) { return Py_BuildValue("z", obstacle_to(call)); });
}

PyObject* time_routed_product(PyObject*, PyObject* args) {
  return about_stacks(args, [](const LoopCall& call) {
    bool is_served = false;
    const double seconds = seconds_for([&] { is_served = serve_product(call); });
    return is_served ? PyFloat_FromDouble(seconds) : Py_NewRef(Py_None);
  });
}

}  // namespace linwise
