#include "kernels/cpu/gemm/window_padding.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int64_t kPanelColumns = Contraction::kPanelColumns;

int64_t CountNans(std::span<const float> values) {
  return std::ranges::count_if(values, [](float x) { return std::isnan(x); });
}

bool IsPadding(const Contraction& contraction, int64_t offset) {
  return std::ranges::any_of(contraction.padding, [&](const PaddedAxis& axis) {
    const int64_t index = offset / axis.stride % axis.size;
    return index < axis.begin || index >= axis.end;
  });
}

// Computes one row without the terms that are padding. `start` is the offset of the row in a.
void SumRow(const Contraction& contraction, const FinishedRows& finished, int64_t matrix,
            int64_t start, std::span<float> sums) {
  const int64_t depth = Volume(contraction.depth);
  const int64_t panels = CeilDiv(contraction.columns.size, kPanelColumns);
  const int64_t b_start = contraction.b_offset + Locate(contraction.batch, matrix).b;
  std::ranges::fill(sums, 0.0F);
  // Stopping once every sum is NaN keeps this fast for a model whose values are all NaN.
  for (int64_t k = 0; k < depth && CountNans(sums) < std::ssize(sums); ++k) {
    PollInterrupt(8 * std::ssize(sums));
    const ContractionAxis term = Locate(contraction.depth, k);
    if (IsPadding(contraction, start + term.a)) continue;
    for (int64_t j = 0; j < std::ssize(sums); ++j) {
      const int64_t in_b =
          finished.is_prepacked
              ? ((matrix * panels + j / kPanelColumns) * depth + k) * kPanelColumns +
                    j % kPanelColumns
              : b_start + term.b + j * contraction.columns.b;
      sums[j] += finished.a[start + term.a] * finished.b[in_b];
    }
  }
}

}  // namespace

void DropPaddingTerms(const Contraction& contraction, const FinishedRows& finished,
                      const Epilogue& epilogue) {
  if (contraction.padding.empty()) return;
  // Any element of b that some row multiplies by padding is also used by the first row or the last.
  // No epilogue removes a NaN, so if those two have none, no row needs recomputing.
  const int64_t matrices = Volume(contraction.batch);
  const int64_t width = matrices * contraction.columns.size;
  const std::span<float> all(finished.c, finished.rows.size() * width);
  if (CountNans(all.first(width)) + CountNans(all.last(width)) == 0) return;

  const int64_t c_start = Locate(contraction.rows, finished.rows.begin).c;
  const int64_t last_term = Locate(contraction.depth, Volume(contraction.depth) - 1).a;
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    const ContractionAxis group = Locate(contraction.batch, matrix);
    for (int64_t index = finished.rows.begin; index < finished.rows.end; ++index) {
      const ContractionAxis row = Locate(contraction.rows, index);
      const int64_t start = group.a + row.a;
      const int64_t position = group.c + row.c;
      const std::span<float> sums = all.subspan(position - c_start, contraction.columns.size);
      const bool is_at_edge =
          IsPadding(contraction, start) || IsPadding(contraction, start + last_term);
      if (!is_at_edge || CountNans(sums) == 0) continue;
      SumRow(contraction, finished, matrix, start, sums);
      RunEpilogue(epilogue, position, sums);
    }
  }
}

}  // namespace partita
