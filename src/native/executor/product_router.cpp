#include "executor/product_router.hpp"

#include <cfenv>

#include "executor/clock.hpp"
#include "executor/kernel.hpp"
#include "executor/matmul_loops.hpp"
#include "executor/own_work.hpp"
#include "executor/product_table.hpp"
#include "executor/small_array.hpp"
#include "executor/thread_limit.hpp"
#include "stack_room.hpp"

namespace linwise {
namespace {

constexpr Index kShortestStack = 4;
// Below this many real multiply-adds a BLAS is within 0.2 µs of any kernel.
constexpr Index kLeastWork = 1 << 14;
constexpr Index kMostUnthreadedWork = 1 << 18;  // OpenBLAS's.
// Longer sides may count points, as in ops/lengths.py. The kernels' own limits are no higher.
constexpr Index kLongestFixedSide = 64;

// Never destroyed: daemon threads may multiply while the process exits.
ProductTable* products = nullptr;
PyObject *product_server = nullptr, *product_turnstile = nullptr;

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

// Lengths that share their two leading bits share a plan, as they would a band.
std::uint64_t rounded_length(Index length) {
  const int dropped = std::max<int>(std::bit_width(static_cast<std::uint64_t>(length)) - 2, 0);
  return (length >> dropped << dropped) + 1;
}

ProductKey key_of(const LoopCall& call) {
  std::uint64_t kind = std::uint64_t(blas_thread_count()) << 8 | call.type;
  for (int i = 0; i < 2; ++i) {
    kind = kind << 3 | (call.stack_step(i) == 0) << 2 | is_dense(call, i) << 1 |
           (call.row_step(i) == item_size(call));
  }
  const Index m = call.sizes[1], k = call.sizes[2], n = call.sizes[3];
  const auto keyed = [&](Index side, Index others) -> std::uint64_t {
    const bool is_length = call.count() == 1 && side > kLongestFixedSide && side >= 4 * others;
    return is_length ? rounded_length(side) : side;
  };
  return {kind, rounded_length(call.count()), keyed(m, std::max(k, n)), keyed(k, std::max(m, n)),
          keyed(n, std::max(m, k))};
}

// What NumPy's loop takes, to within a few times.
double rough_seconds(const LoopCall& call) {
  return call.count() * 4e-8 + multiply_adds(call) / (call.count() > 1 ? 1e10 : 4e10);
}

// Returns how many products were not finite. NumPy redoes those, and so raises its own flags.
Index run_kernel(const ProductPlan& plan, const LoopCall& call) {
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
  plan.kernel->run({scalar, count, operands, &status_operand, plan.tuning, nullptr},
                   plan.options.get());
  if (const int raised = std::fetestexcept(kOfInfinities) & ~before) std::feclearexcept(raised);

  Index redone = 0;
  for_each_doubtful(statuses, [&](Index position) { call.leave_to_numpy(position), ++redone; });
  return redone;
}

void hand_back(const LoopCall& call) {
  call.leave_to_numpy();
  if (terms_each(call) > kMostUnthreadedWork && blas_thread_count() > 1) {
    numpy_pool_woken_at = seconds_now();
  }
}

void follow(const ProductPlan& plan, const ProductKey& key, const LoopCall& call) {
  if (plan.server != ProductPlan::kKernel || !has_stack_left(kStackForOurKernels)) {
    return hand_back(call);
  }
  try {
    const bool was_in_vain = 2 * run_kernel(plan, call) > call.count();
    products->find(key, [&](const ProductPlan&, Meter& meter) { meter.note_outcome(was_in_vain); });
  } catch (const std::bad_alloc&) {
    call.leave_to_numpy();
  }
}

// Python finds the route, and may serve this call itself; see `Verdict` in interpose/products.py.
void consult_planner(const ProductKey& key, const LoopCall& call) {
  ProductPlan plan{};
  int is_done = false;
  PyObject* listener = nullptr;
  with_gil([&] {
    const Ref serve = shared_global(product_server);
    const Ref verdict = serve ? call.shown_to(serve.get()) : Ref();
    PyObject *run, *meter, *on_time;
    if (!verdict || !PyArg_ParseTuple(verdict.get(), "OO!pO", &run, &PyArray_Type, &meter, &is_done,
                                      &on_time)) {
      return;
    }
    if (const Binding* binding = binding_of(run); binding && !binding->lapack) {
      plan = {ProductPlan::kKernel, binding->kernel, binding->options, binding->tuning};
    } else if (run != Py_None) {
      plan.server = ProductPlan::kPython;
    }
    const CriticalSection section(native_module);
    if (serve.get() == product_server) products->insert(key, plan, meter);
    if (on_time != Py_None) listener = Py_NewRef(on_time);
  });
  if (is_done) return;
  const double seconds = seconds_for([&] { follow(plan, key, call); });
  if (listener) with_gil([&] { Ref(PyObject_CallFunction(Ref(listener).get(), "d", seconds)); });
}

void route_product(const LoopCall& call) {
  if (obstacle_to(call) || !may_route()) return hand_back(call);
  const ProductKey key = key_of(call);
  ProductPlan plan{};
  bool needs_python = false;
  const bool is_known = products->find(key, [&](const ProductPlan& known, Meter& meter) {
    if (meter.skips_a_turn()) return;
    needs_python = known.server == ProductPlan::kPython || meter.is_due();
    if (needs_python) return;
    meter.count();
    if (known.server == ProductPlan::kKernel) plan = known;
  });
  if (!is_known) {
    // Timing NumPy's loop would cost more than the rest of this function.
    Turnstile& turnstile = *counters_in<Turnstile>(product_turnstile);
    if (!turnstile.is_open()) turnstile.pay(rough_seconds(call));
    needs_python = turnstile.is_open();
  }
  needs_python ? consult_planner(key, call) : follow(plan, key, call);
}

}  // namespace

PyObject* route_products(PyObject*, PyObject* args) {
  return translating([&]() -> PyObject* {
    PyObject *ufunc, *serve, *turnstile;
    if (!PyArg_ParseTuple(args, "OOO!", &ufunc, &serve, &PyArray_Type, &turnstile)) return nullptr;
    const CriticalSection section(native_module);
    if (!products) {
      products = new ProductTable;
      after_fork_in_child([] { products->break_locks(); });
    }
    products->clear();
    product_turnstile = Py_NewRef(turnstile);  // Another thread may be reading the one before.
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
  PyArrayObject* views[3];
  if (!PyArg_ParseTuple(args, "O!O!O!", &PyArray_Type, &views[0], &PyArray_Type, &views[1],
                        &PyArray_Type, &views[2])) {
    return nullptr;
  }
  npy_intp steps[9];
  for (int i = 0; i < 3; ++i) {
    if (PyArray_NDIM(views[i]) != 3) return PyErr_Format(PyExc_ValueError, "expected stacks");
    steps[i] = PyArray_STRIDE(views[i], 0);
    std::copy_n(PyArray_STRIDES(views[i]) + 1, 2, steps + 3 + 2 * i);
  }
  const npy_intp *a = PyArray_DIMS(views[0]),
                 sizes[] = {a[0], a[1], a[2], PyArray_DIM(views[1], 2)};
  return Py_BuildValue("z", obstacle_to({{}, sizes, steps, {}, {}, PyArray_TYPE(views[0])}));
}

}  // namespace linwise
