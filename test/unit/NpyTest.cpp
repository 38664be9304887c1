// Damaged and unusual .npy files. test/Runtime covers those that NumPy writes.

#include "nn/Runtime/Npy.h"

#include <gtest/gtest.h>

using namespace mlir::nn::runtime;

static std::string makeFile(const std::string &header,
                            const std::string &data) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
         '\0' + header + data;
}

static std::string refusal(const std::string &file) {
  Array array;
  Status status = parseNpy(file, array);
  return status.failed() ? status.message() : "accepted";
}

static std::string withShape(const std::string &shape,
                             const std::string &data) {
  return makeFile(
      "{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + "}", data);
}

TEST(Npy, ReadsWhatItWrites) {
  Array written{NN_INT16, {1, 2}, "abcd"}, read;
  std::string header = formatNpyHeader(written.view());
  EXPECT_EQ(header.size() % 64, 0u);
  ASSERT_FALSE(parseNpy(header + written.bytes, read).failed());
  EXPECT_EQ(read.type, NN_INT16);
  EXPECT_EQ(read.shape, written.shape);
  EXPECT_EQ(read.bytes, written.bytes);
}

TEST(Npy, RefusesEveryTruncation) {
  std::string file = withShape("(2L, 2L)", "abcd");
  EXPECT_EQ(refusal(file), "accepted");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_NE(refusal(file.substr(0, size)), "accepted") << size;
}

TEST(Npy, RefusesShapesThatDoNotMatchTheData) {
  EXPECT_EQ(refusal(withShape("(3,)", "abcd")),
            "it has more data than its shape holds");
  EXPECT_EQ(refusal(withShape("(4294967296, 4294967296)", "")),
            "the file is truncated");
  EXPECT_EQ(refusal(withShape("(-1,)", "")),
            "its header does not describe a plain array");
  EXPECT_EQ(refusal(withShape("(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", "a")),
            "its rank is above 16");
}

TEST(Npy, ConvertsIntegersOnlyIfTheyFit) {
  Array negative{NN_INT8, {1}, "\xff"};
  EXPECT_TRUE(convertArray(negative, NN_UINT64).failed());
  ASSERT_FALSE(convertArray(negative, NN_INT32).failed());
  EXPECT_EQ(negative.bytes, "\xff\xff\xff\xff");

  Array large{NN_UINT8, {1}, "\x80"};
  EXPECT_TRUE(convertArray(large, NN_INT8).failed());
  EXPECT_TRUE(convertArray(large, NN_FLOAT32).failed());
}
