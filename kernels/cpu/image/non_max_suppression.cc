// Kernels for the NonMaxSuppression ops and CombinedNonMaxSuppression.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// A box is two opposite corners, each a y and an x.
float IntersectionOverUnion(const float* a, const float* b) {
  float area_a = 1;
  float area_b = 1;
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [low_a, high_a] = std::minmax(a[axis], a[axis + 2]);
    const auto [low_b, high_b] = std::minmax(b[axis], b[axis + 2]);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
    shared *= std::max(std::min(high_a, high_b) - std::max(low_a, low_b), 0.0F);
  }
  return area_a <= 0 || area_b <= 0 ? 0 : shared / (area_a + area_b - shared);
}

struct NmsOptions {
  int64_t most = 0;
  float overlap_threshold = 0;
  float score_threshold = std::numeric_limits<float>::lowest();
  // A positive sigma selects Soft-NMS, in which an overlap lowers a box's score instead of removing
  // it.
  float sigma = 0;
};

struct Candidate {
  // If the scores are equal, the earlier box is the better.
  friend bool operator<(const Candidate& a, const Candidate& b) {
    PollInterrupt();
    return a.score < b.score || (a.score == b.score && a.box > b.box);
  }

  float score = 0;
  int64_t box = 0;
  // The number of chosen boxes whose overlap has already been applied to the score.
  size_t compared = 0;
};

using Overlap = absl::FunctionRef<float(int64_t candidate, int64_t chosen)>;

// Returns the candidate's new score, or nullopt if a box that was chosen since its last comparison
// suppresses it.
std::optional<float> Rescore(const NmsOptions& options, const Candidate& candidate,
                             std::span<const Candidate> chosen, Overlap overlap_of) {
  float score = candidate.score;
  // The boxes chosen last have the nearest scores, and so are the likeliest to overlap.
  for (size_t i = chosen.size(); i-- > candidate.compared;) {
    PollInterrupt();
    const float overlap = overlap_of(candidate.box, chosen[i].box);
    if (options.sigma > 0) {
      score *= std::exp(-0.5F / options.sigma * overlap * overlap);
      if (!(score > options.score_threshold)) return std::nullopt;
    } else if (!(overlap <= options.overlap_threshold)) {
      return std::nullopt;
    }
  }
  return score;
}

// Runs greedy non-max suppression, and returns the chosen boxes, best first.
std::vector<Candidate> SelectBoxes(const NmsOptions& options, const float* scores, int64_t count,
                                   int64_t stride, Overlap overlap_of) {
  std::vector<Candidate> waiting;
  for (int64_t box = 0; box < count; ++box) {
    PollInterrupt();
    if (scores[box * stride] > options.score_threshold)
      waiting.push_back({scores[box * stride], box});
  }
  std::make_heap(waiting.begin(), waiting.end());
  std::vector<Candidate> chosen;
  while (std::ssize(chosen) < options.most && !waiting.empty()) {
    std::pop_heap(waiting.begin(), waiting.end());
    const Candidate best = waiting.back();
    waiting.pop_back();
    const std::optional<float> score = Rescore(options, best, chosen, overlap_of);
    if (score == best.score) {
      chosen.push_back(best);
    } else if (score) {
      waiting.push_back({*score, best.box, chosen.size()});
      std::push_heap(waiting.begin(), waiting.end());
    }
  }
  return chosen;
}

// The memory for each box in the two vectors of SelectBoxes, with room for them to grow.
constexpr int64_t kBytesPerBox = 4 * sizeof(Candidate);

absl::Status CheckIouThreshold(float threshold) {
  if (threshold >= 0 && threshold <= 1) return absl::OkStatus();
  return InvalidArgument("iou_threshold is ", threshold, ", but must be from 0 to 1");
}

struct NmsVersion {
  bool takes_overlaps = false;
  bool pads = false;
  // This is used by the first version, in which the threshold is an attribute.
  float iou_threshold = 0;
  // Whether to round to float16, since TensorFlow compares in the scores' dtype.
  bool compares_halves = false;

  float Rounded(float value) const {
    return compares_halves ? static_cast<float>(Half(value)) : value;
  }
};

absl::StatusOr<NmsOptions> NmsOptionsOf(const NmsVersion& version, const KernelContext& context) {
  NmsOptions options{.most = context.input(2).scalar<int32_t>(),
                     .overlap_threshold = version.iou_threshold};
  // Each version adds an input to those of the one before.
  int input = 3;
  for (float* setting : {&options.overlap_threshold, &options.score_threshold, &options.sigma}) {
    if (input < context.num_inputs())
      *setting = version.Rounded(context.input(input++).scalar<float>());
  }
  if (options.most < 0) return InvalidArgument("max_output_size is negative: ", options.most);
  if (!version.takes_overlaps) RETURN_IF_ERROR(CheckIouThreshold(options.overlap_threshold));
  if (!(options.sigma >= 0))
    return InvalidArgument("soft_nms_sigma is ", options.sigma, ", but must not be negative");
  return options;
}

absl::Status Suppress(const NmsVersion& version, KernelContext& context) {
  ASSIGN_OR_RETURN(const NmsOptions options, NmsOptionsOf(version, context));
  const auto* rows = context.input(0).data<float>();
  const int64_t count = context.input(1).size();
  RETURN_IF_ERROR(context.RequireMemory(count, kBytesPerBox));
  const std::vector<Candidate> chosen =
      SelectBoxes(options, context.input(1).data<float>(), count, 1, [&](int64_t a, int64_t b) {
        if (version.takes_overlaps) return rows[a * count + b];
        return version.Rounded(IntersectionOverUnion(rows + 4 * a, rows + 4 * b));
      });
  const Dims dims = {version.pads ? options.most : std::ssize(chosen)};
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, dims));
  std::ranges::transform(chosen, context.output(0).mutable_data<int32_t>(), &Candidate::box);
  if (context.num_outputs() == 1) return absl::OkStatus();
  if (context.num_outputs() == 3) {
    RETURN_IF_ERROR(AllocateZeroedOutput(context, 1, dims));
    std::ranges::transform(chosen, context.output(1).mutable_data<float>(), &Candidate::score);
  }
  return context.SetOutput(context.num_outputs() - 1,
                           Tensor::Scalar(static_cast<int32_t>(chosen.size())));
}

absl::StatusOr<Kernel> MakeSuppression(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(
      Suppress,
      {.takes_overlaps = op.input_name(0) == "overlaps",
       .pads = attrs.Has("pad_to_max_output_size") && attrs.Bool("pad_to_max_output_size"),
       .iou_threshold = attrs.Has("iou_threshold") ? attrs.Float("iou_threshold") : 0,
       .compares_halves = attrs.Has("T") && attrs.Type("T") == DType::kFloat16});
}

// The boxes of one image and class, which other classes may share.
struct ClassBoxes {
  ClassBoxes(const Tensor& boxes, int64_t image, int64_t label)
      : stride(4 * boxes.dim(2)),
        first(boxes.data<float>() + image * boxes.dim(1) * stride + 4 * (label % boxes.dim(2))) {}

  const float* operator[](int64_t box) const { return first + box * stride; }

  int64_t stride;
  const float* first;
};

// Writes the best of the boxes that all the classes chose for one image.
void WriteDetections(KernelContext& context, int64_t image,
                     std::span<const std::vector<Candidate>> by_class, bool clips) {
  const int64_t count = context.input(1).dim(1);
  // Here a box's number is its class times `count`, plus its index.
  std::vector<Candidate> all;
  for (int64_t label = 0; label < std::ssize(by_class); ++label) {
    for (const Candidate& chosen : by_class[label])
      all.push_back({chosen.score, label * count + chosen.box});
  }
  std::make_heap(all.begin(), all.end());
  const int64_t room = context.output(1).dim(1);
  const int64_t detections = std::min(room, std::ssize(all));
  for (int64_t slot = image * room; slot < image * room + detections; ++slot) {
    std::pop_heap(all.begin(), all.end());
    const Candidate best = all.back();
    all.pop_back();
    const int64_t label = best.box / count;
    const float* corners = ClassBoxes(context.input(0), image, label)[best.box % count];
    std::transform(corners, corners + 4, context.output(0).mutable_data<float>() + 4 * slot,
                   [clips](float place) { return clips ? std::clamp(place, 0.0F, 1.0F) : place; });
    context.output(1).mutable_data<float>()[slot] = best.score;
    context.output(2).mutable_data<float>()[slot] = static_cast<float>(label);
  }
  context.output(3).mutable_data<int32_t>()[image] = static_cast<int32_t>(detections);
}

absl::Status SuppressByClass(const bool& clips, KernelContext& context) {
  const Tensor& scores = context.input(1);
  const NmsOptions options{
      .most = std::min(context.input(2).scalar<int32_t>(), context.input(3).scalar<int32_t>()),
      .overlap_threshold = context.input(4).scalar<float>(),
      .score_threshold = context.input(5).scalar<float>()};
  RETURN_IF_ERROR(CheckIouThreshold(options.overlap_threshold));
  for (int i = 0; i < context.num_outputs(); ++i)
    InterruptibleClear(context.output(i).mutable_data(), context.output(i).byte_size());
  if (scores.size() == 0) return absl::OkStatus();
  const int64_t count = scores.dim(1);
  const int64_t classes = scores.dim(2);
  const int64_t groups = scores.dim(0) * classes;
  RETURN_IF_ERROR(context.RequireMemory(
      groups * (1 + std::min(options.most, count)) + count * context.runner().num_threads(),
      kBytesPerBox));
  std::vector<std::vector<Candidate>> chosen(groups);
  context.ParallelFor(groups, 50 * count, [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      const int64_t image = group / classes;
      const int64_t label = group % classes;
      const ClassBoxes boxes(context.input(0), image, label);
      chosen[group] = SelectBoxes(
          options, scores.data<float>() + image * count * classes + label, count, classes,
          [&](int64_t a, int64_t b) { return IntersectionOverUnion(boxes[a], boxes[b]); });
    }
  });
  for (int64_t image = 0; image < scores.dim(0); ++image)
    WriteDetections(context, image, std::span(chosen).subspan(image * classes, classes), clips);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeCombined(const OpContext& op) {
  return MakeKernel(SuppressByClass, op.attrs().Bool("clip_boxes"));
}

}  // namespace

void AddNonMaxSuppressionKernels(KernelRegistry& kernels) {
  for (const char* suffix : {"", "V2", "V3", "V4", "V5", "WithOverlaps"})
    kernels.Add(absl::StrCat("NonMaxSuppression", suffix), ViaFloat(MakeSuppression));
  kernels.Add("CombinedNonMaxSuppression", MakeCombined);
}

}  // namespace partita
