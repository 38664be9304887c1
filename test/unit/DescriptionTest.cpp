#include "nn/Runtime/Description.h"

#include <gtest/gtest.h>

using namespace mlir::nn::runtime;

static std::string example() {
  return serializeDescription(
      {"net",
       "aarch64",
       {{"x", NN_FLOAT32, {-1, 3, -1}, {"batch", "", ""}, -1},
        {"h", NN_BFLOAT16, {}, {}, 0}},
       {{"next", NN_BFLOAT16, {}, {}, 1}}});
}

TEST(Description, RoundTrips) {
  Description parsed;
  ASSERT_FALSE(parseDescription(example(), parsed).failed());
  EXPECT_EQ(parsed.name, "net");
  EXPECT_EQ(parsed.target, "aarch64");
  EXPECT_EQ(formatTensorType(parsed.inputs.at(0)), "float32[batch,3,?]");
  EXPECT_EQ(formatTensorType(parsed.outputs.at(0)), "bfloat16[]");
  EXPECT_EQ(parsed.outputs.at(0).state, 1);
}

TEST(Description, RefusesEveryTruncation) {
  std::string bytes = example();
  for (size_t size = 0; size < bytes.size(); ++size) {
    Description parsed;
    EXPECT_TRUE(parseDescription(bytes.substr(0, size), parsed).failed())
        << size;
  }
}

TEST(Description, RefusesAStateWithoutACounterpart) {
  Description parsed;
  std::string bytes = serializeDescription(
      {"net", "native", {{"h", NN_FLOAT32, {}, {}, 0}}, {}});
  EXPECT_TRUE(parseDescription(bytes, parsed).failed());
}
