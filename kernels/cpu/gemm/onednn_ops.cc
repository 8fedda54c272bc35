#include "kernels/cpu/gemm/onednn_ops.h"

#include <span>

#include "oneapi/dnnl/dnnl.hpp"

namespace partita {
namespace {

using Layout = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

constexpr auto kFloat = dnnl::memory::data_type::f32;

Layout MatrixLayout(int64_t rows, int64_t columns, bool transposed) {
  return {{rows, columns}, kFloat, transposed ? Tag::ba : Tag::ab};
}

// Returns `leading`, followed by one field of each spatial axis.
Sizes Spatial(const Window& window, int64_t WindowAxis::* field, Sizes leading = {}) {
  for (const WindowAxis& axis : std::span(window.axes).last(window.spatial_rank)) {
    leading.push_back(axis.*field);
  }
  return leading;
}

Layout ImageLayout(const Window& window, int64_t WindowAxis::* size, int64_t channels) {
  constexpr Tag kTags[] = {Tag::nwc, Tag::nhwc, Tag::ndhwc};
  return {Spatial(window, size, {window.batch, channels}), kFloat, kTags[window.spatial_rank - 1]};
}

Layout FilterLayoutOf(const ConvGeometry& conv, DnnConv::FilterLayout layout) {
  constexpr Tag kTags[] = {Tag::wio, Tag::hwio, Tag::dhwio};
  constexpr Tag kGroupedTags[] = {Tag::wigo, Tag::hwigo, Tag::dhwigo};
  Sizes channels = {conv.group_outputs(), conv.group_inputs()};
  if (conv.groups > 1) channels.insert(channels.begin(), conv.groups);
  const Tag plain = (conv.groups > 1 ? kGroupedTags : kTags)[conv.window.spatial_rank - 1];
  return {Spatial(conv.window, &WindowAxis::taps, channels), kFloat,
          layout == DnnConv::FilterLayout::kPlain ? plain : Tag::any};
}

dnnl::primitive_desc DescribeConv(const ConvGeometry& conv, ConvResult result, const Layout& filter,
                                  const dnnl::engine& engine,
                                  const dnnl::primitive_attr& attributes) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const Window& window = conv.window;
  const Layout input = ImageLayout(window, &WindowAxis::input, conv.input_channels);
  const Layout output = ImageLayout(window, &WindowAxis::output, conv.output_channels);
  const Sizes strides = Spatial(window, &WindowAxis::stride);
  const Sizes before = Spatial(window, &WindowAxis::pad_before);
  const Sizes after = Spatial(window, &WindowAxis::pad_after);
  Sizes gaps = Spatial(window, &WindowAxis::dilation);
  for (auto& gap : gaps) --gap;

  const auto purpose = result == ConvResult::kOutput ? dnnl::prop_kind::forward_inference
                                                     : dnnl::prop_kind::forward_training;
  dnnl::convolution_forward::primitive_desc forward(engine, purpose, kDirect, input, filter, output,
                                                    strides, gaps, before, after, attributes);
  if (result == ConvResult::kOutput) return forward;
  if (result == ConvResult::kInput) {
    return dnnl::convolution_backward_data::primitive_desc(
        engine, kDirect, input, filter, output, strides, gaps, before, after, forward, attributes);
  }
  return dnnl::convolution_backward_weights::primitive_desc(
      engine, kDirect, input, filter, output, strides, gaps, before, after, forward, attributes);
}

dnnl::primitive_desc DescribeReorder(const Layout& from, const Layout& to,
                                     const dnnl::engine& engine,
                                     const dnnl::primitive_attr& attributes) {
  const dnnl::reorder::primitive_desc reorder(engine, from, engine, to, attributes);
  // Unlike the other primitives' descriptors, a reorder's does not derive from primitive_desc.
  dnnl::primitive_desc description;
  static_cast<dnnl::primitive_desc_base&>(description) = reorder;
  return description;
}

}  // namespace

std::optional<DnnGemm> DnnGemm::Create(const GemmShape& shape) {
  const auto primitive = DnnPrimitive::Create([&](const auto& engine, const auto& attributes) {
    return dnnl::matmul::primitive_desc(engine,
                                        MatrixLayout(shape.rows, shape.depth, shape.transpose_a),
                                        MatrixLayout(shape.depth, shape.columns, shape.transpose_b),
                                        MatrixLayout(shape.rows, shape.columns, false), attributes);
  });
  if (!primitive) return std::nullopt;
  DnnGemm gemm;
  gemm.primitive_ = *primitive;
  return gemm;
}

absl::Status DnnGemm::Run(const KernelEnv& env, const void* a, const void* b, void* c) const {
  return primitive_.Run(env, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

std::optional<DnnConv> DnnConv::Create(const ConvGeometry& conv, ConvResult result,
                                       FilterLayout layout) {
  const bool gives_filter = result == ConvResult::kFilter;
  DnnConv made;
  made.result_ = result;
  std::optional<Layout> plain;
  std::optional<Layout> packed;
  const auto primitive = DnnPrimitive::Create([&](const auto& engine, const auto& attributes) {
    auto description = DescribeConv(conv, result, FilterLayoutOf(conv, layout), engine, attributes);
    plain = FilterLayoutOf(conv, FilterLayout::kPlain);
    packed = gives_filter ? description.diff_weights_desc(0) : description.weights_desc(0);
    return description;
  });
  if (!primitive) return std::nullopt;
  made.primitive_ = *primitive;
  if (*packed == *plain) return made;

  made.packed_bytes_ = static_cast<int64_t>(packed->get_size());
  made.reorder_ = DnnPrimitive::Create([&](const auto& engine, const auto& attributes) {
    return gives_filter ? DescribeReorder(*packed, *plain, engine, attributes)
                        : DescribeReorder(*plain, *packed, engine, attributes);
  });
  if (!made.reorder_) return std::nullopt;
  return made;
}

absl::StatusOr<Tensor> DnnConv::PackFilter(const KernelEnv& env, const Tensor& filter) const {
  if (!reorder_) return filter;
  ASSIGN_OR_RETURN(Tensor packed, Tensor::Allocate(*env.allocator, DType::kUInt8, {packed_bytes_}));
  RETURN_IF_ERROR(
      reorder_->Run(env, {{DNNL_ARG_FROM, filter.data()}, {DNNL_ARG_TO, packed.mutable_data()}}));
  return packed;
}

absl::Status DnnConv::Run(const KernelEnv& env, const void* first, const void* second,
                          void* result) const {
  if (result_ == ConvResult::kOutput) {
    return primitive_.Run(
        env, {{DNNL_ARG_SRC, first}, {DNNL_ARG_WEIGHTS, second}, {DNNL_ARG_DST, result}});
  }
  if (result_ == ConvResult::kInput) {
    return primitive_.Run(
        env, {{DNNL_ARG_WEIGHTS, first}, {DNNL_ARG_DIFF_DST, second}, {DNNL_ARG_DIFF_SRC, result}});
  }
  Tensor packed;
  if (reorder_) {
    ASSIGN_OR_RETURN(packed, Tensor::Allocate(*env.allocator, DType::kUInt8, {packed_bytes_}));
  }
  void* gradient = reorder_ ? packed.mutable_data() : result;
  RETURN_IF_ERROR(primitive_.Run(
      env,
      {{DNNL_ARG_SRC, first}, {DNNL_ARG_DIFF_DST, second}, {DNNL_ARG_DIFF_WEIGHTS, gradient}}));
  if (!reorder_) return absl::OkStatus();
  return reorder_->Run(env, {{DNNL_ARG_FROM, gradient}, {DNNL_ARG_TO, result}});
}

}  // namespace partita
