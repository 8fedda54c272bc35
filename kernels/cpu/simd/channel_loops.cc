#include "kernels/cpu/simd/channel_loops.h"

#include <algorithm>
#include <array>

#include "tensor/interrupt.h"

// Highway includes this file again for each instruction set, so the order matters.
// clang-format off
#include "kernels/cpu/simd/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/channel_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// In these functions the coefficients have an element for each position.

template <typename Tag>
HWY_INLINE void ApplyAt(Tag d, const ChannelAffine& affine, int64_t i, float* out) {
  const auto x = hn::Sub(hn::LoadU(d, affine.x + i), hn::LoadU(d, affine.center + i));
  const auto slope = hn::LoadU(d, affine.slope + i);
  const auto offset = hn::LoadU(d, affine.offset + i);
  if (affine.y == nullptr) return hn::StoreU(hn::MulAdd(x, slope, offset), d, out + i);
  const auto sum = hn::MulAdd(x, slope, hn::Add(hn::LoadU(d, affine.y + i), offset));
  hn::StoreU(hn::Mul(sum, hn::LoadU(d, affine.gain + i)), d, out + i);
}

void ApplyToRow(const ChannelAffine& shared_affine, int64_t count, float* out) {
  const ChannelAffine affine = shared_affine;  // A copy, which the stores cannot alias.
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) ApplyAt(d, affine, i, out);
  for (; i < count; ++i) ApplyAt(hn::CappedTag<float, 1>(), affine, i, out);
}

template <typename Tag>
HWY_INLINE void AddAt(Tag d, Centered a, Centered b, int64_t i, float* sums, float* products) {
  const auto first = hn::Sub(hn::LoadU(d, a.values + i), hn::LoadU(d, a.center + i));
  const auto second = hn::Sub(hn::LoadU(d, b.values + i), hn::LoadU(d, b.center + i));
  hn::StoreU(hn::Add(first, hn::LoadU(d, sums + i)), d, sums + i);
  hn::StoreU(hn::MulAdd(first, second, hn::LoadU(d, products + i)), d, products + i);
}

void AddRow(Centered a, Centered b, int64_t count, float* sums, float* products) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) AddAt(d, a, b, i, sums, products);
  for (; i < count; ++i) AddAt(hn::CappedTag<float, 1>(), a, b, i, sums, products);
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(ApplyToRow);
HWY_EXPORT(AddRow);

constexpr int64_t kTileColumns = 512;
// Few enough that a sum down one column is accurate in float32.
constexpr int64_t kTileRows = 64;

using TileRow = std::array<float, kTileColumns>;

// Views the elements as a matrix in which each column stays within one channel, so that one loop
// serves every layout. The last row may be short. Tiles are numbered down each strip of columns,
// since the tiles of a strip share their coefficients.
class Tiling {
 public:
  // For a layout that is not empty.
  explicit Tiling(const ChannelLayout& layout) : layout_(layout) {
    const int64_t period = layout.channels * layout.run;
    width_ = std::min(layout.size, period * std::max<int64_t>(1, kTileColumns / period));
    rows_ = CeilDiv(layout.size, width_);
    tiles_per_strip_ = CeilDiv(rows_, kTileRows);
  }

  int64_t tiles() const { return CeilDiv(width_, kTileColumns) * tiles_per_strip_; }
  bool StartsStrip(int64_t tile) const { return tile % tiles_per_strip_ == 0; }

  // Calls visit(first element, count).
  template <typename Visitor>
  void ForEachRow(int64_t tile, const Visitor& visit) const {
    const int64_t top = tile % tiles_per_strip_ * kTileRows;
    const int64_t left = Left(tile);
    const int64_t columns = Columns(tile);
    for (int64_t row = top; row < std::min(rows_, top + kTileRows); ++row) {
      const int64_t first = row * width_ + left;
      if (first < layout_.size) visit(first, std::min(columns, layout_.size - first));
    }
  }

  // Calls visit(column in the tile, channel).
  template <typename Visitor>
  void ForEachColumn(int64_t tile, const Visitor& visit) const {
    int64_t channel = Left(tile) / layout_.run % layout_.channels;
    int64_t within_run = Left(tile) % layout_.run;
    const int64_t columns = Columns(tile);
    for (int64_t column = 0; column < columns; ++column) {
      visit(column, channel);
      if (++within_run < layout_.run) continue;
      within_run = 0;
      if (++channel == layout_.channels) channel = 0;
    }
  }

  void Spread(int64_t tile, const float* per_channel, TileRow& per_column,
              float otherwise = 0) const {
    if (per_channel == nullptr) return per_column.fill(otherwise);
    ForEachColumn(
        tile, [&](int64_t column, int64_t channel) { per_column[column] = per_channel[channel]; });
  }

 private:
  int64_t Left(int64_t tile) const { return tile / tiles_per_strip_ * kTileColumns; }
  int64_t Columns(int64_t tile) const { return std::min(kTileColumns, width_ - Left(tile)); }

  ChannelLayout layout_;
  int64_t width_;
  int64_t rows_;
  int64_t tiles_per_strip_;
};

void ApplyToTiles(const Tiling& tiling, int64_t begin, int64_t end, const ChannelAffine& affine,
                  float* out) {
  const auto apply = HWY_DYNAMIC_POINTER(ApplyToRow);
  alignas(64) TileRow center, slope, offset, gain;
  ChannelAffine row{
      .center = center.data(), .slope = slope.data(), .offset = offset.data(), .gain = gain.data()};
  for (int64_t tile = begin; tile < end; ++tile) {
    if (tile == begin || tiling.StartsStrip(tile)) {
      tiling.Spread(tile, affine.center, center);
      tiling.Spread(tile, affine.slope, slope);
      tiling.Spread(tile, affine.offset, offset, -0.0F);
      tiling.Spread(tile, affine.gain, gain);
    }
    tiling.ForEachRow(tile, [&](int64_t first, int64_t count) {
      row.x = affine.x + first;
      if (affine.y != nullptr) row.y = affine.y + first;
      apply(row, count, out + first);
    });
  }
}

void SumTiles(const Tiling& tiling, int64_t begin, int64_t end, Centered a, Centered b,
              ChannelSums* totals) {
  const auto add = HWY_DYNAMIC_POINTER(AddRow);
  alignas(64) TileRow a_center, b_center, sums, products;
  for (int64_t tile = begin; tile < end; ++tile) {
    if (tile == begin || tiling.StartsStrip(tile)) {
      tiling.Spread(tile, a.center, a_center);
      tiling.Spread(tile, b.center, b_center);
    }
    PollInterrupt(kTileRows * kTileColumns);
    sums.fill(0);
    products.fill(0);
    tiling.ForEachRow(tile, [&](int64_t first, int64_t count) {
      add({a.values + first, a_center.data()}, {b.values + first, b_center.data()}, count,
          sums.data(), products.data());
    });
    tiling.ForEachColumn(tile, [&](int64_t column, int64_t channel) {
      totals[channel].of_a += sums[column];
      totals[channel].of_products += products[column];
    });
  }
}

}  // namespace

void ApplyByChannel(const KernelContext& context, const ChannelLayout& layout,
                    const ChannelAffine& affine, float* out) {
  if (layout.size == 0) return;
  const Tiling tiling(layout);
  const int64_t cost = 2 * CeilDiv(layout.size, tiling.tiles());
  context.ParallelFor(tiling.tiles(), cost, [&](int64_t begin, int64_t end) {
    ApplyToTiles(tiling, begin, end, affine, out);
  });
}

absl::StatusOr<std::vector<ChannelSums>> SumByChannel(const KernelContext& context,
                                                      const ChannelLayout& layout, Centered a,
                                                      Centered b) {
  constexpr int64_t kMostParts = 16;
  const int64_t channels = layout.channels;
  RETURN_IF_ERROR(context.RequireMemory(channels, kMostParts * sizeof(ChannelSums)));
  if (layout.size == 0) return std::vector<ChannelSums>(channels);
  const Tiling tiling(layout);
  const int64_t tiles = tiling.tiles();
  const int64_t parts = std::min(tiles, kMostParts);
  std::vector<ChannelSums> sums(parts * channels);
  context.ParallelFor(parts, 2 * CeilDiv(layout.size, parts), [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      SumTiles(tiling, tiles * part / parts, tiles * (part + 1) / parts, a, b,
               &sums[part * channels]);
    }
  });
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t c = 0; c < channels; ++c) {
      sums[c].of_a += sums[part * channels + c].of_a;
      sums[c].of_products += sums[part * channels + c].of_products;
    }
  }
  sums.resize(channels);
  return sums;
}

}  // namespace partita
#endif  // HWY_ONCE
