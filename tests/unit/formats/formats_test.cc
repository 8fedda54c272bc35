#include "formats/checkpoint/checkpoint_layout.h"
#include "formats/checkpoint/sorted_table.h"
#include "formats/io/bytes.h"
#include "formats/io/text.h"
#include "formats/tensor/tensor_bytes.h"
#include "tests/support/checks.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

TEST(BytesTest, VarintsRoundTripAndStopAtTheEnd) {
  for (const uint64_t value : {uint64_t{0}, uint64_t{127}, uint64_t{128}, ~uint64_t{0}}) {
    std::string bytes;
    AppendVarint(value, bytes);
    EXPECT_EQ(ByteReader(bytes).Varint(), value);
    bytes.pop_back();
    EXPECT_EQ(ByteReader(bytes).Varint(), std::nullopt);
  }
}

TEST(BytesTest, ChecksumIsCastagnolis) { EXPECT_EQ(Crc32c("6789", Crc32c("12345")), 0xe3069283); }

TEST(BytesTest, ChecksumOfManyBytesIsThatOfTheirPieces) {
  std::string bytes;
  uint32_t expected = 7;
  for (int i = 0; bytes.size() < 10'000; ++i) {
    const std::string piece = std::to_string(i * i);
    bytes += piece;
    expected = Crc32c(piece, expected);
    ASSERT_EQ(Crc32c(bytes, 7), expected) << bytes.size();
  }
}

TEST(BytesTest, BrokenUtf8IsEscaped) { EXPECT_EQ(EscapeInvalidUtf8("é\xff!\xc3"), "é\\xff!\\xc3"); }

TEST(TextTest, Utf16AndUtf32BecomeUtf8) {
  for (const std::string& bytes :
       {"\xff\xfe\xe9\0\x34\xd8\x1e\xdd"s, "\xfe\xff\0\xe9\xd8\x34\xdd\x1e"s,
        "\xff\xfe\0\0\xe9\0\0\0\x1e\xd1\x01\0"s, "\0\0\xfe\xff\0\0\0\xe9\0\x01\xd1\x1e"s}) {
    EXPECT_EQ(DecodeIfHasBom(bytes), "é𝄞");
    const std::string unmarked = bytes.substr(bytes.size() == 8 ? 2 : 4);
    EXPECT_EQ(DecodeIfHasBom(unmarked), unmarked);
  }
  EXPECT_EQ(DecodeIfHasBom("\xff\xfe"), "");
  // Half a code unit, and half a surrogate pair.
  for (const std::string& malformed : {"\xff\xfe\x71\x67!"s, "\xff\xfe\x34\xd8!\0"s})
    EXPECT_EQ(DecodeIfHasBom(malformed), malformed);
}

TEST(TextTest, TextThatStartsLikeUtf7IsKept) { EXPECT_EQ(DecodeKnownText("+/v8a+b"), "+/v8a+b"); }

TEST(TensorBytesTest, StringsAreLengthsThenText) {
  const Tensor words = Tensor::Of<std::string>({3}, {"ab", "", "cde"});
  const std::string bytes = "\2\0\3abcde"s;
  Allocator& memory = HostAllocator::Default();
  EXPECT_EQ(TensorToBytes(words), bytes);
  EXPECT_TRUE(Equals(TensorFromBytes(memory, DType::kString, {3}, bytes), words));
  EXPECT_TRUE(Fails(TensorFromBytes(memory, DType::kString, {3}, bytes + "f"), kInvalidArgument,
                    "3 strings"));
  EXPECT_TRUE(Fails(TensorFromBytes(memory, DType::kString, {int64_t{1} << 40}, bytes),
                    kInvalidArgument, "strings"));
}

TEST(TensorBytesTest, AnyNonzeroByteIsTrue) {
  EXPECT_TRUE(Equals(TensorFromBytes(HostAllocator::Default(), DType::kBool, {2}, "\7\0"s),
                     Tensor::Of<bool>({2}, {true, false})));
}

TEST(TensorBytesTest, RepeatingAStringKeepsToTheBudget) {
  HostAllocator memory(1 << 20);
  Tensor tensor = *Tensor::Allocate(memory, DType::kString, {1000});
  tensor.mutable_data<std::string>()[0] = std::string(10'000, 'x');
  EXPECT_TRUE(Fails(RepeatLastElement(tensor, 1, memory), kResourceExhausted, "[1000]"));
}

TEST(CheckpointLayoutTest, SliceKeysAreTensorFlows) {
  EXPECT_EQ((*TensorSlice::Parse("200 3 100,100:0,3"))->Key("p"),
            "\x00p\x00\x01\x01\x02\xc0\x64\xc0\x64\x80\x83"s);
  EXPECT_EQ((*TensorSlice::Parse("5 -"))->Key("p"), "\x00p\x00\x01\x01\x01\x80\x7f"s);
}

TEST(SortedTableTest, RefusesOtherFiles) {
  EXPECT_TRUE(Fails(ParseSortedTable("short"), kDataLoss, "too short"));
  std::string footer(40, '\x7f');
  EXPECT_TRUE(Fails(ParseSortedTable(footer + "12345678"), kDataLoss, "does not end"));
  AppendFixed<uint64_t>(0xdb4775248b80fb57, footer);
  EXPECT_TRUE(Fails(ParseSortedTable(footer), kDataLoss, "outside the file"));
}

}  // namespace
}  // namespace partita::testing
