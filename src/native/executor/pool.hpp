#pragma once

#include <vector>

#include "job.hpp"

namespace linwise {

// The process's one thread pool; see `RunTasks`. The caller works too and waits only for workers
// that have joined in, so a late, missing or busy pool costs parallelism and nothing else.
void run_tasks(Index count, int threads, TaskFunction function, void* context);

// By default workers may use the cores that the caller may. Call it before the first job.
void run_workers_on(std::vector<int> cores);

}  // namespace linwise
