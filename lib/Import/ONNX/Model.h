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

namespace llvm {
struct fltSemantics;
} // namespace llvm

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
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  UInt2 = 25,
  Int2 = 26,
};

/// Returns NumPy's name for `type`, supported or not.
std::string getName(DataType type);

/// Returns the bytes of one element, or 0 if `type` is not supported.
size_t getByteWidth(DataType type);

/// A type that only stores quantized numbers. They are held in a wider one.
struct StorageType {
  /// Null for any other type.
  static const StorageType *get(DataType type);

  DataType type, holder;
  int bits;
  /// Null for integers.
  const llvm::fltSemantics &(*getSemantics)();
};

/// Multiplies extents. Fails if one is negative, or if the rank or the product
/// of those that are not zero is over the limit.
std::optional<int64_t> countElements(ArrayRef<int64_t> shape);

/// An initializer, or a tensor in an attribute.
struct TensorData {
  std::string name;
  DataType type = DataType::Float;
  std::vector<int64_t> shape;
  /// Empty if the type is not supported. A storage type is widened.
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
/// `folder` and may not leave it. Without a folder there can be none. A
/// `stream` of the same bytes is read in their place.
llvm::Expected<Model> readModel(StringRef bytes, StringRef folder,
                                std::istream *stream = nullptr);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_MODEL_H
