#include "nn/Compiler/Compiler.h"
#include "nn/Compiler/Flags.h"

#include <gtest/gtest.h>

using namespace mlir::nn;
using Shape = std::vector<int64_t>;

TEST(Flags, ReadsShapesAsPeopleTypeThem) {
  for (const char *text : {"1x3x224", "1,3,224", "[1, 3, 224]", "(1, 3, 224,)"})
    EXPECT_EQ(parseShape(text), (Shape{1, 3, 224})) << text;
  EXPECT_EQ(parseShape("?x0x-1"), (Shape{-1, 0, -1}));
  EXPECT_EQ(parseShape(""), Shape{});
}

TEST(Flags, RefusesOtherShapes) {
  for (const char *text : {"1x", "x1", "1,,2", "1x2,3", "-2", "1.5", "n", "[1",
                           ",", "99999999999999999999"})
    EXPECT_EQ(parseShape(text), std::nullopt) << text;
}

TEST(CompileOptions, TakesANameThatHoldsAnEqualsSign) {
  CompileOptions options;
  ASSERT_EQ(toString(options.set("input-shape", "a=b=2x3")), "");
  EXPECT_EQ(options.inputs.inputShapes.at("a=b"), (Shape{2, 3}));
  EXPECT_EQ(toString(options.set("input-shape", "a=b=4")),
            "--input-shape names 'a=b' twice");
}

TEST(CompileOptions, NamesWhatItRefuses) {
  CompileOptions options;
  EXPECT_EQ(toString(options.set("quantize", "int4")),
            "--quantize takes int8, not 'int4'");
  EXPECT_EQ(toString(options.set("winograd", "no")),
            "--winograd takes true or false, or compact, not 'no'");
  EXPECT_EQ(toString(options.set("speed", "11")), "unknown option 'speed'");
}
