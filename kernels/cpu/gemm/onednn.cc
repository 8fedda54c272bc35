#include "kernels/cpu/gemm/onednn.h"

#include <exception>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "kernels/cpu/common/threads.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool.hpp"

namespace partita {
namespace {

const dnnl::engine& CpuEngine() {
  static const absl::NoDestructor<dnnl::engine> kEngine([] {
    // Kernels hold their own primitives, so the cache helps only when a generic plan alternates
    // between shapes. At its default size it would keep much code for shapes that never recur.
    constexpr int kCachedPrimitives = 128;
    dnnl::set_primitive_cache_capacity(kCachedPrimitives);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }());
  return *kEngine;
}

// Lets oneDNN run tasks on a ParallelRunner. It reports the thread count that the primitive and its
// scratchpad were made for, whatever the runner has. oneDNN's tasks never wait for each other, so
// any number of threads can run them.
class RunnerPool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  RunnerPool(ParallelRunner& runner, int threads) : runner_(runner), threads_(threads) {}

  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return in_task; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    runner_.Run(count, [&](int index) {
      const bool was_in_task = std::exchange(in_task, true);
      task(index, count);
      in_task = was_in_task;
    });
  }

 private:
  static inline thread_local bool in_task = false;

  ParallelRunner& runner_;
  const int threads_;
};

}  // namespace

struct DnnPrimitive::State {
  int threads;
  dnnl::primitive_desc description;
  dnnl::primitive primitive;
  dnnl::memory::desc scratchpad;
};

std::optional<DnnPrimitive> DnnPrimitive::Create(Describe describe) {
  try {
    const int threads = CpuThreadCount();
    dnnl_threadpool_interop_set_max_concurrency(threads);  // For this thread only.
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const dnnl::primitive_desc description = describe(CpuEngine(), attributes);
    if (std::string_view(description.impl_info_str()).starts_with("ref")) return std::nullopt;
    DnnPrimitive result;
    result.state_ = std::make_shared<State>(
        State{threads, description, dnnl::primitive(description), description.scratchpad_desc()});
    return result;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

absl::Status DnnPrimitive::Run(const KernelEnv& env,
                               std::initializer_list<Argument> arguments) const {
  try {
    std::unordered_map<int, dnnl::memory> memories;
    for (const Argument& argument : arguments) {
      const auto layout = state_->description.query_md(dnnl::query::exec_arg_md, argument.role);
      memories.try_emplace(argument.role, layout, CpuEngine(), const_cast<void*>(argument.data));
    }
    Tensor scratch;
    if (const auto bytes = static_cast<int64_t>(state_->scratchpad.get_size()); bytes > 0) {
      ASSIGN_OR_RETURN(scratch, Tensor::Allocate(*env.allocator, DType::kUInt8, {bytes}));
      memories.try_emplace(DNNL_ARG_SCRATCHPAD, state_->scratchpad, CpuEngine(),
                           scratch.mutable_data());
    }
    dnnl_threadpool_interop_set_max_concurrency(state_->threads);
    RunnerPool pool(*env.runner, state_->threads);
    state_->primitive.execute(dnnl::threadpool_interop::make_stream(CpuEngine(), &pool), memories);
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return Error(absl::StatusCode::kInternal, "oneDNN failed: ", error.what());
  }
}

}  // namespace partita
