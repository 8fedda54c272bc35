#include "client/cpp/function.h"

#include <algorithm>
#include <bitset>
#include <deque>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/log/absl_log.h"
#include "client/cpp/internal/signature.h"
#include "client/cpp/internal/traced.h"
#include "client/cpp/scopes.h"

namespace partita::client {
namespace {

using internal::Shapes;
using internal::Signature;
using internal::Traced;

constexpr size_t kMaxReasons = 100;
// The warning about retracing comes once kOften of the last kRecentCalls calls have retraced.
constexpr size_t kRecentCalls = 10;
constexpr size_t kOften = 5;
// A function may call itself with other plain arguments, but not for ever.
constexpr int kMaxNesting = 100;

// A trace that has captured a symbol is of use only as long as that symbol is.
bool CapturesAreLive(const Traced& traced) {
  return std::ranges::all_of(traced.function.captures, [](const Array& capture) {
    return !capture.is_symbolic() || capture.state().trace->IsOpen();
  });
}

}  // namespace

class TracedFunction::Cache {
 public:
  Cache(std::function<Nest(const Nest&)> body, FunctionOptions options)
      : body_(std::move(body)), options_(std::move(options)) {}

  const std::function<Nest(const Nest&)>& body() const { return body_; }

  // Checks the arguments against the input signature, and converts plain numbers to its dtypes.
  absl::StatusOr<Nest> Conform(const Nest& args) const {
    RETURN_IF_ERROR(args.status());
    if (!options_.input_signature) return args;
    const std::vector<TensorSpec>& specs = *options_.input_signature;
    std::vector<Array> arrays = args.Flatten();
    if (arrays.size() != specs.size())
      return InvalidArgument("the input signature has ", specs.size(),
                             " arrays, but the arguments ", arrays.size());
    for (size_t i = 0; i < specs.size(); ++i) {
      arrays[i] = internal::WithDType(arrays[i], specs[i].dtype);
      RETURN_IF_ERROR(arrays[i].status());
      if (arrays[i].dtype() != specs[i].dtype || !specs[i].shape.Merge(arrays[i].shape()).ok()) {
        return InvalidArgument("array ", i, " is ", arrays[i].spec().ToString(),
                               ", but the input signature has ", specs[i].ToString());
      }
    }
    return args.Pack(arrays);
  }

  absl::StatusOr<ConcreteFunction> Get(const Nest& args) {
    Signature signature(args, "argument");
    signature.Add("the device", DeviceScope::Current());
    signature.Add("the variable scope", VariableScope::Current());
    if (options_.input_signature) signature.SetSpecs(*options_.input_signature);

    // Dropping a trace may delete variables on the daemon, so that happens after the lock is
    // released.
    std::vector<Entry> dropped;
    const std::lock_guard lock(mutex_);
    recent_retraces_ <<= 1;
    const auto is_stale = [](const Entry& entry) {
      return entry.signature.has_expired() || !CapturesAreLive(*entry.traced);
    };
    std::ranges::copy_if(entries_, std::back_inserter(dropped), is_stale);
    std::erase_if(entries_, is_stale);
    for (const Entry& entry : entries_) {
      if (entry.signature.Difference(signature, Shapes::kCompare).empty())
        return ConcreteFunction(entry.traced);
    }
    const std::string reason = ReasonToTrace(signature);
    if (options_.relax_shapes) Relax(signature);
    ASSIGN_OR_RETURN(std::shared_ptr<const Traced> traced, TraceOnceOrTwice(args, signature));
    if (count_++ > 0) NoteRetrace(reason);
    entries_.push_back({.signature = std::move(signature), .traced = traced});
    return ConcreteFunction(std::move(traced));
  }

  int64_t count() const {
    const std::lock_guard lock(mutex_);
    return count_;
  }
  std::vector<std::string> reasons() const {
    const std::lock_guard lock(mutex_);
    return {reasons_.begin(), reasons_.end()};
  }

 private:
  struct Entry {
    Signature signature;
    std::shared_ptr<const Traced> traced;
  };

  std::string ReasonToTrace(const Signature& signature) const {
    if (entries_.empty()) return "an object or symbol of the earlier trace is gone";
    return entries_.back().signature.Difference(signature, Shapes::kCompare);
  }

  void Relax(Signature& signature) const {
    std::vector<TensorSpec> specs = signature.specs();
    for (const Entry& entry : entries_) {
      if (!entry.signature.Difference(signature, Shapes::kIgnore).empty()) continue;
      const std::vector<TensorSpec> earlier = entry.signature.specs();
      for (size_t i = 0; i < specs.size(); ++i) specs[i] = specs[i].Relaxed(earlier[i].shape);
    }
    signature.SetSpecs(specs);
  }

  absl::StatusOr<std::shared_ptr<const Traced>> TraceOnceOrTwice(const Nest& args,
                                                                 const Signature& signature) {
    if (nesting_ >= kMaxNesting)
      return InvalidArgument("'", internal::StemOf(options_),
                             "' calls itself without end; use While");
    const bool takes_name = count_ == 0 && nesting_ == 0;
    ++nesting_;
    const absl::Cleanup leave = [this] { --nesting_; };
    const auto trace = [&] {
      return internal::TraceFunction(body_, args, signature.specs(), options_, takes_name);
    };
    ASSIGN_OR_RETURN(std::shared_ptr<Traced> first, trace());
    if (first->fresh_variables.empty()) return first;
    ASSIGN_OR_RETURN(std::shared_ptr<Traced> second, trace());
    if (!second->fresh_variables.empty()) {
      return InvalidArgument(
          "'", internal::StemOf(options_), "' would make a new variable on every call, at ",
          second->fresh_variables[0],
          "; make it outside the function, keep it and make it only if it is not there yet, ",
          "or give it a name with GetVariable");
    }
    second->initializers.insert(second->initializers.begin(), first->initializers.begin(),
                                first->initializers.end());
    return second;
  }

  void NoteRetrace(const std::string& reason) {
    if (reasons_.size() == kMaxReasons) reasons_.pop_front();
    reasons_.push_back(reason);
    recent_retraces_.set(0);
    if (recent_retraces_.count() < kOften || std::exchange(has_warned_, true)) return;
    const std::string warning =
        absl::StrCat("'", internal::StemOf(options_), "' was traced again in ", kOften,
                     " of its last ", kRecentCalls, " calls, last because ", reason,
                     ". Pass values that vary as arrays, and set input_signature or relax_shapes.");
    if (options_.on_warning) {
      options_.on_warning(warning);
    } else {
      ABSL_LOG(WARNING) << warning;
    }
  }

  const std::function<Nest(const Nest&)> body_;
  const FunctionOptions options_;

  // Held while tracing, in which the function may call itself.
  mutable std::recursive_mutex mutex_;
  std::vector<Entry> entries_;
  int64_t count_ = 0;
  int nesting_ = 0;
  std::deque<std::string> reasons_;
  std::bitset<kRecentCalls> recent_retraces_;
  bool has_warned_ = false;
};

TracedFunction::TracedFunction(std::function<Nest(const Nest&)> body, FunctionOptions options)
    : cache_(std::make_shared<Cache>(std::move(body), std::move(options))) {}

absl::StatusOr<Nest> TracedFunction::CallNested(const Nest& args) const {
  ASSIGN_OR_RETURN(const Nest conformed, cache_->Conform(args));
  if (FunctionsRunOpByOp() && internal::Trace::Current() == nullptr) {
    const internal::ErrorWatch watch;
    Nest results = cache_->body()(conformed);
    RETURN_IF_ERROR(watch.status());
    RETURN_IF_ERROR(results.status());
    return results;
  }
  ASSIGN_OR_RETURN(const ConcreteFunction function, cache_->Get(conformed));
  return function.Call(conformed.Flatten());
}

absl::StatusOr<ConcreteFunction> TracedFunction::TraceNested(const Nest& args) const {
  ASSIGN_OR_RETURN(const Nest conformed, cache_->Conform(args));
  return cache_->Get(conformed);
}

int64_t TracedFunction::tracing_count() const { return cache_->count(); }

std::vector<std::string> TracedFunction::retrace_reasons() const { return cache_->reasons(); }

Array Example(TensorSpec spec) {
  return internal::Trace::Create("example")->AddArguments({&spec, 1})[0];
}

absl::StatusOr<WrappedFunction> WrapFunction(
    const std::function<Nest(const std::vector<Array>&)>& body, std::vector<TensorSpec> signature,
    const FunctionOptions& options) {
  const ResourceTracker tracker;
  const Nest places = ToNest(std::vector<Array>(signature.size()));
  const auto on_arrays = [&](const Nest& args) { return body(args.Flatten()); };
  ASSIGN_OR_RETURN(std::shared_ptr<Traced> traced,
                   internal::TraceFunction(on_arrays, places, std::move(signature), options,
                                           /*takes_name=*/true));
  return WrappedFunction{.function = ConcreteFunction(std::move(traced)),
                         .resources = tracker.resources()};
}

}  // namespace partita::client
