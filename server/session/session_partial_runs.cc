// Session's methods for partial runs.

#include "graph/link/partial_run_planner.h"
#include "server/session/session.h"

namespace partita {

struct Session::PartialRun {
  explicit PartialRun(PartialRunPlanner whole) : planner(std::move(whole)) {}

  // Held for the duration of a step.
  std::mutex mutex;
  PartialRunPlanner planner;
  // All that has been fed or fetched.
  std::map<Value, Tensor> values;
};

absl::StatusOr<std::string> Session::StartPartialRun(const SubgraphSpec& subgraph) {
  std::shared_lock graph_lock(graph_mutex_);
  ASSIGN_OR_RETURN(PartialRunPlanner whole, PartialRunPlanner::Create(graph_, subgraph));
  graph_lock.unlock();
  const std::lock_guard lock(mutex_);
  std::string handle = absl::StrCat("partial-", next_handle_++);
  partial_runs_.FindOrAdd(handle) = std::make_shared<PartialRun>(std::move(whole));
  return handle;
}

absl::StatusOr<std::shared_ptr<Session::PartialRun>> Session::FindPartialRun(
    std::string_view handle) {
  const std::lock_guard lock(mutex_);
  if (const auto* run = partial_runs_.Find(handle)) return *run;
  return InvalidArgument("there is no partial run '", handle,
                         "': it was never set up, has finished, or has made way for newer ones");
}

absl::Status Session::ContinuePartialRun(std::string_view handle, const SubgraphSpec& subgraph,
                                         std::span<const Tensor> feeds, const CallContext& context,
                                         Callable::ResultSink sink) {
  if (!subgraph.targets.empty())
    return InvalidArgument("a partial run takes its targets when it is set up");
  ASSIGN_OR_RETURN(const std::shared_ptr<PartialRun> run, FindPartialRun(handle));
  const std::unique_lock step_lock(run->mutex, std::try_to_lock);
  if (!step_lock) return FailedPrecondition("another step of this partial run is under way");
  std::shared_lock graph_lock(graph_mutex_);
  ASSIGN_OR_RETURN(const PartialRunPlanner::Step step,
                   run->planner.Plan(subgraph.feeds, subgraph.fetches));
  graph_lock.unlock();

  std::vector<Tensor> args(feeds.begin(), feeds.end());
  while (args.size() < step.feeds.size()) args.push_back(run->values.at(step.feeds[args.size()]));
  std::vector<Tensor> results;
  RETURN_IF_ERROR(Run(step.subgraph, args, 0, context, [&](std::span<const Tensor> all) {
    results.assign(all.begin(), all.end());
    return sink(all.first(step.num_own_fetches));
  }));
  for (size_t i = 0; i < feeds.size(); ++i) run->values[step.feeds[i]] = feeds[i];
  for (size_t i = 0; i < results.size(); ++i) run->values[step.fetches[i]] = results[i];
  run->planner.Advance(step);
  if (run->planner.is_finished()) {
    const std::lock_guard lock(mutex_);
    partial_runs_.Erase(handle);
  }
  return absl::OkStatus();
}

}  // namespace partita
