// What the executor hands to a kernel. The kernel libraries share nothing else with it.
#pragma once

#include <array>
#include <cstddef>

namespace linwise {

using Index = std::ptrdiff_t;

enum class Scalar { kFloat32, kFloat64, kComplex64, kComplex128 };

// A stack of matrices. Strides count elements and may be zero or negative.
struct Operand {
  void* data;
  Index rows, cols;
  Index row_stride, col_stride, stack_stride;
};

// The order is that of `Assume` in task.py.
enum class Assume { kNothing, kGeneral, kPositive, kSymmetric, kHermitian };

// Routines borrowed from SciPy. The order is that of `_ROUTINES` in backends/scipy_backend.py.
enum Routine { kGemm, kGemv, kTrsm, kTrsv, kTrtrs, kPotrf, kPotri, kGetrf, kEv, kEvd, kEvr };
constexpr int kRoutineCount = kEvr + 1;

struct Lapack {
  std::array<void*, kRoutineCount> routines;
  Routine preferred;  // Among the routines that can do the same job.
};

// The parameters that the planner searches over.
struct Tuning {
  int threads = 1;
  Index depth_block = 256;         // Terms of a product summed in one pass.
  Index panel_bytes = 256 * 1024;  // Packed columns of a product, meant to stay in L2.
  Index row_block = 128;           // Rows in one stage of the triangular pipeline.

  Tuning serial() const { return {1, depth_block, panel_bytes, row_block}; }
};

struct Flags {
  bool lower, transpose, conjugate, unit_diagonal, check_finite;
  Assume assume;
};

using TaskFunction = void (*)(void* context, Index task);
// Runs tasks 0 to count - 1, started in that order, on up to `threads` threads.
using RunTasks = void (*)(Index count, int threads, TaskFunction function, void* context);

// Takes the numbers of the matrices that the reference must redo, from any thread.
struct Doubts {
  void (*add)(void* list, Index number);
  void* list;
  Index first_number, number_stride;  // A job's matrices, counted through the whole stack.
};

constexpr int kMaxOperands = 4;

struct Job {
  Scalar scalar;
  Index count;                                 // Matrices in the stack.
  std::array<Operand, kMaxOperands> operands;  // The inputs, then the uninitialised results.
  int operand_count;
  Flags flags;
  Tuning tuning;
  const Lapack* lapack;  // Null when our own kernels do the arithmetic.
  Doubts doubts;

  void doubt(Index position) const {
    doubts.add(doubts.list, doubts.first_number + position * doubts.number_stride);
  }
};

// Returns false if it met anything suspicious; the op's reference then decides the whole call.
using KernelFunction = bool (*)(const Job&);

inline constexpr char kKernelCapsule[] = "linwise.kernel";
inline constexpr char kPoolCapsule[] = "linwise._native.pool";

}  // namespace linwise
