//===- Model.h - An ONNX file in memory -------------------------*- C++ -*-===//
//
// Plain structures for what the importer uses of a `ModelProto`. Only the
// reader sees protobuf.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_MODEL_H
#define NN_LIB_IMPORT_ONNX_MODEL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace mlir::nn::importer {

// Limits, all far above any real model. docs/onnx.md states them.
constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxElements = int64_t{1} << 40;
/// Counts every node of a function each time that it is called.
constexpr int64_t kMaxNodes = 1'000'000;
/// Subgraphs and function calls within each other.
constexpr int kMaxNesting = 24;
constexpr int64_t kOldestOpset = 1;
constexpr int64_t kNewestOpset = 29;

/// `TensorProto.DataType`. A file may hold other values than those named.
enum class DataType : int64_t {
  Float = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Double = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
};

/// Returns NumPy's name for `type`, supported or not.
std::string getName(DataType type);

/// Returns the bytes of one element, or 0 if `type` is not supported.
size_t getByteWidth(DataType type);

/// Multiplies extents. Fails if one is negative, or if the rank or the product
/// of those that are not zero is over the limit.
std::optional<int64_t> countElements(ArrayRef<int64_t> shape);

/// An initializer, or a tensor in an attribute.
struct TensorData {
  std::string name;
  DataType type = DataType::Float;
  std::vector<int64_t> shape;
  /// Empty if the type is not supported.
  ArrayRef<char> bytes;
  /// Keeps `bytes` alive.
  std::shared_ptr<const void> owner;

  void setBytes(std::string contents);
};

struct DeclaredExtent {
  /// Negative if the extent is dynamic.
  int64_t size = -1;
  std::string name;
};

/// The declaration of a graph's input or output.
struct ValueInfo {
  std::string name;
  /// "sequence", "map" and so on; empty for a tensor or an untyped value.
  std::string otherKind;
  std::optional<DataType> type;
  std::optional<std::vector<DeclaredExtent>> shape;
};

struct Graph;

/// In a function's body, stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
};

/// `std::monostate` is a kind of attribute that no supported op takes.
using AttributeValue =
    std::variant<std::monostate, int64_t, float, std::string,
                 std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, TensorData,
                 std::shared_ptr<const Graph>, AttributeReference>;
using AttributeMap = std::map<std::string, AttributeValue, std::less<>>;

struct NodeDef {
  std::string name, op, overload;
  /// Empty for the default domain.
  std::string domain;
  /// An empty name is an optional input or output that is left out.
  std::vector<std::string> inputs, outputs;
  AttributeMap attributes;
};

struct Graph {
  std::vector<ValueInfo> inputs, outputs;
  std::vector<TensorData> initializers;
  /// Those that an output needs, each after the nodes that it reads from.
  std::vector<NodeDef> nodes;
  /// The names that it reads from enclosing graphs.
  std::vector<std::string> captures;
};

/// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

struct Function {
  Graph body;
  Opsets opsets;
  /// Every attribute that a caller may pass, with its default if it has one.
  std::map<std::string, std::optional<AttributeValue>> attributes;
};

struct Model {
  Graph graph;
  Opsets opsets;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, Function>
      functions;
};

/// Parses a serialized `ModelProto`. The paths of external data are relative to
/// `folder` and may not leave it. Without a folder there can be none.
llvm::Expected<Model> readModel(StringRef bytes, StringRef folder);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_MODEL_H
