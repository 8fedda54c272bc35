#include "server/compiler/analysis/value_facts.h"

#include "kernels/framework/op_role.h"
#include "kernels/ops/control/tensor_list.h"

namespace partita {
namespace {

bool HaveOneShape(const Tensor& a, const Tensor& b) {
  return a.valid() && b.valid() && a.shape() == b.shape();
}

bool AreOneConstant(const Tensor& a, const Tensor& b) {
  return a.has_data() && b.has_data() && Identical(a, b);
}

std::optional<ListFacts> EitherList(ListFacts a, const ListFacts& b) {
  if (a.declared != b.declared || (a.item && b.item && a.item != b.item)) return std::nullopt;
  if (a.length != b.length) a.length = -1;
  if (!a.item) a.item = b.item;
  return a;
}

std::optional<PartialShape> ElementShapeOf(const Tensor& input) {
  if (!input.has_data()) return std::nullopt;
  absl::StatusOr<PartialShape> shape = ElementShapeFrom(input);
  if (!shape.ok()) return std::nullopt;
  return *std::move(shape);
}

std::optional<ListFacts> NewList(const Tensor& element_shape, int64_t length) {
  const std::optional<PartialShape> declared = ElementShapeOf(element_shape);
  if (!declared) return std::nullopt;
  return ListFacts{.length = length, .declared = *declared, .item = declared->AsShape()};
}

std::optional<ListFacts> WithItem(std::optional<ListFacts> list, const Tensor& item) {
  if (!list || list->declared.AsShape()) return list;
  if (!item.valid() || (list->item && list->item != item.shape())) return std::nullopt;
  list->item = item.shape();
  return list;
}

std::optional<ListFacts> Lengthened(std::optional<ListFacts> list, int64_t change) {
  if (list && list->length >= 0) list->length += change;
  return list;
}

// Returns the shape of an item that is read. An unset item is read as zeros, in the shape that the
// list and the op declare together or, if that is incomplete, in the shape of the other items.
std::optional<Shape> ShapeRead(const std::optional<ListFacts>& list, const Tensor& element_shape) {
  if (!list) return std::nullopt;
  if (list->declared.AsShape()) return list->item;
  const std::optional<PartialShape> wanted = ElementShapeOf(element_shape);
  if (!wanted) return std::nullopt;
  const absl::StatusOr<PartialShape> both = wanted->Merge(list->declared);
  const std::optional<Shape> zeros = both.ok() ? both->AsShape() : std::nullopt;
  if (zeros && list->item && zeros != list->item) return std::nullopt;
  return zeros ? zeros : list->item;
}

std::optional<Shape> ShapeStacked(const std::optional<ListFacts>& list,
                                  const Tensor& element_shape) {
  const std::optional<Shape> item = ShapeRead(list, element_shape);
  if (!list || !item) return std::nullopt;
  absl::StatusOr<Shape> shape = Shape::Create(Join(Dims{list->length}, item->dims()));
  if (!shape.ok()) return std::nullopt;
  return *std::move(shape);
}

std::optional<ListFacts> ListAfter(const Node& node, std::span<const ValueFacts> inputs) {
  const Tensor& second = inputs[1].tensor;
  switch (node.def().role) {
    case OpRole::kEmptyList:
      return NewList(inputs[0].tensor, 0);
    case OpRole::kReserveList:
      return NewList(inputs[0].tensor,
                     second.has_data() && second.size() == 1 ? IntegerAt(second, 0) : -1);
    case OpRole::kListFromTensor: {
      const Tensor& rows = inputs[0].tensor;
      if (!rows.valid() || rows.rank() == 0) return std::nullopt;
      return WithItem(NewList(second, rows.dim(0)),
                      Tensor::MetadataOnly(rows.dtype(), rows.shape().From(1)));
    }
    case OpRole::kPushItem:
      return Lengthened(WithItem(inputs[0].list, second), 1);
    case OpRole::kPopItem:
      return Lengthened(inputs[0].list, -1);
    default: {
      std::optional<ListFacts> list = WithItem(inputs[0].list, inputs[2].tensor);
      if (list && node.attrs().Bool("resize_if_index_out_of_bounds")) list->length = -1;
      return list;
    }
  }
}

}  // namespace

ValueFacts ValueFacts::Either(const ValueFacts& a, const ValueFacts& b) {
  ValueFacts either;
  if (AreOneConstant(a.tensor, b.tensor)) {
    either.tensor = a.tensor;
  } else if (HaveOneShape(a.tensor, b.tensor)) {
    either.tensor = Tensor::MetadataOnly(a.tensor.dtype(), a.tensor.shape());
  }
  if (a.variable == b.variable) either.variable = a.variable;
  if (a.list && b.list) either.list = EitherList(*a.list, *b.list);
  return either;
}

bool operator==(const ValueFacts& a, const ValueFacts& b) {
  if (a.variable != b.variable || a.list != b.list) return false;
  if (a.tensor.has_data() || b.tensor.has_data()) return AreOneConstant(a.tensor, b.tensor);
  return HaveOneShape(a.tensor, b.tensor) || (!a.tensor.valid() && !b.tensor.valid());
}

bool IsListOp(const Node& node) {
  return node.def().role >= OpRole::kEmptyList && node.def().role <= OpRole::kStackItems;
}

std::vector<ValueFacts> FactsAfterListOp(const Node& node, std::span<const ValueFacts> inputs) {
  const auto items = [&](const std::optional<Shape>& shape) {
    const DType dtype = node.operation->outputs.back().dtype;
    return ValueFacts{.tensor = shape ? Tensor::MetadataOnly(dtype, *shape) : Tensor()};
  };
  const Tensor& element_shape = inputs.back().tensor;
  if (node.Is(OpRole::kGetItem)) return {items(ShapeRead(inputs[0].list, element_shape))};
  if (node.Is(OpRole::kStackItems)) return {items(ShapeStacked(inputs[0].list, element_shape))};
  std::vector<ValueFacts> outputs = {
      {.tensor = Tensor::MetadataOnly(DType::kVariant, {}), .list = ListAfter(node, inputs)}};
  if (node.Is(OpRole::kPopItem)) outputs.push_back(items(ShapeRead(inputs[0].list, element_shape)));
  return outputs;
}

}  // namespace partita
