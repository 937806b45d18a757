// A C interface to the class that `saved_model_cli aot_compile_cpu` generates in graph.h.
#define EIGEN_USE_THREADS

#include <string>

#include "graph.h"
#include "unsupported/Eigen/CXX11/Tensor"

namespace {

struct Instance {
  explicit Instance(int threads) : pool(threads), device(&pool, threads) {
    graph.set_thread_pool(&device);
  }
  Eigen::ThreadPool pool;
  Eigen::ThreadPoolDevice device;
  Graph graph;
};

Graph& graph_of(void* instance) { return static_cast<Instance*>(instance)->graph; }

}  // namespace

// All else is hidden. Every library names its class Graph, and the loader would otherwise let the
// first one's static tables stand in for those of the rest.
#pragma GCC visibility push(default)
extern "C" {

void* linwise_create(int threads) { return new Instance(threads); }
void linwise_destroy(void* instance) { delete static_cast<Instance*>(instance); }
bool linwise_run(void* instance) { return graph_of(instance).Run(); }

// The compiler orders buffers as it likes, so they are found by name. Null for an unused input.
void* linwise_input(void* instance, int position) {
  const int index = graph_of(instance).LookupArgIndex("feed_in" + std::to_string(position));
  return index < 0 ? nullptr : graph_of(instance).arg_data(index);
}

void* linwise_output(void* instance, int position) {
  const int index = graph_of(instance).LookupResultIndex("fetch_out" + std::to_string(position));
  return index < 0 ? nullptr : graph_of(instance).result_data(index);
}
}
#pragma GCC visibility pop
