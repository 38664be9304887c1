//===- Reader.cpp - Parse and validate an ONNX file -----------------------===//
//
// The system's ONNX library may be older than the file, so it serves only as a
// parser, and newer fields are picked out of the unknown ones.
//
//===----------------------------------------------------------------------===//

#include "Model.h"
#include "NodeOrder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include "onnx/onnx_pb.h"

#include <climits>

namespace mlir::nn::importer {
namespace {

/// Converts protobuf's messages, taking their weights without a copy. Keeps the
/// first error and carries on with placeholders.
class Reader {
public:
  explicit Reader(StringRef folder) : folder(folder) {}

  llvm::Expected<Model> read(onnx::ModelProto &proto);

private:
  template <typename... Args>
  void fail(const char *format, const Args &...args) {
    if (error.empty())
      error = llvm::formatv(format, args...).str();
  }

  Graph read(onnx::GraphProto &proto);
  Function read(onnx::FunctionProto &proto);
  NodeDef read(onnx::NodeProto &proto);
  AttributeValue read(onnx::AttributeProto &proto);
  ValueInfo read(const onnx::ValueInfoProto &proto);
  TensorData read(onnx::TensorProto &proto);
  void readExternal(const onnx::TensorProto &proto, uint64_t size,
                    TensorData &tensor);
  std::optional<std::string> resolve(StringRef location, StringRef tensor);
  void order(Graph &graph) {
    if (llvm::Error problem = orderNodes(graph))
      fail("{0}", llvm::toString(std::move(problem)));
  }

  StringRef folder;
  std::string error;
};

} // namespace

// Fields that IR versions 9 and 10 added.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionAttributeDefaultField = 11;
constexpr int kFunctionOverloadField = 13;

/// Returns the string or message values of the field `number`, whether or not
/// the library knows it.
static std::vector<std::string>
getNewerField(const google::protobuf::Message &message, int number) {
  std::vector<std::string> values;
  google::protobuf::UnknownFieldSet parsed;
  const auto *fields = &message.GetReflection()->GetUnknownFields(message);
  if (message.GetDescriptor()->FindFieldByNumber(number) &&
      parsed.ParseFromString(message.SerializeAsString()))
    fields = &parsed;
  for (int i = 0; i < fields->field_count(); ++i) {
    const google::protobuf::UnknownField &field = fields->field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

static std::string getOverload(const google::protobuf::Message &message,
                               int number) {
  std::vector<std::string> values = getNewerField(message, number);
  return values.empty() ? "" : values.back();
}

static std::string normalizeDomain(const std::string &domain) {
  return domain == "ai.onnx" ? "" : domain;
}

template <typename Proto>
static Opsets readOpsets(const Proto &proto) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto &opset : proto.opset_import())
    opsets[normalizeDomain(opset.domain())] = opset.version();
  return opsets;
}

/// Keeps the low `width` bytes of each value: narrow types are stored widened.
template <typename Field>
static std::string pack(const Field &values, size_t width) {
  std::string bytes;
  bytes.reserve(values.size() * width);
  for (const auto &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

static std::string packTypedData(const onnx::TensorProto &proto,
                                 DataType type) {
  // The integers of a storage type hold a byte each.
  size_t width = std::max<size_t>(getByteWidth(type), 1);
  switch (type) {
  case DataType::Float:
    return pack(proto.float_data(), width);
  case DataType::Double:
    return pack(proto.double_data(), width);
  case DataType::Int64:
    return pack(proto.int64_data(), width);
  case DataType::UInt32:
  case DataType::UInt64:
    return pack(proto.uint64_data(), width);
  default:
    return pack(proto.int32_data(), width);
  }
}

/// Takes `count` packed elements to the type that holds them.
static std::string widenStored(ArrayRef<char> bytes, int64_t count,
                               const StorageType &type) {
  SmallVector<uint16_t, 256> meanings;
  for (uint64_t code = 0; code < uint64_t{1} << type.bits; ++code) {
    if (!type.getSemantics) {
      meanings.push_back(type.holder == DataType::Int8
                             ? llvm::SignExtend64(code, type.bits)
                             : code);
      continue;
    }
    APFloat number(type.getSemantics(), APInt(type.bits, code));
    bool losesDigits = false;
    number.convert(APFloat::IEEEhalf(), APFloat::rmTowardZero, &losesDigits);
    meanings.push_back(number.bitcastToAPInt().getZExtValue());
  }
  size_t width = getByteWidth(type.holder);
  std::string wide(count * width, 0);
  for (int64_t i = 0, bit = 0; i < count; ++i, bit += type.bits)
    std::memcpy(&wide[i * width],
                &meanings[bytes[bit / 8] >> bit % 8 & (meanings.size() - 1)],
                width);
  return wide;
}

static bool isGitLFSPointer(StringRef bytes) {
  return bytes.starts_with("version https://git-lfs.");
}

std::optional<std::string> Reader::resolve(StringRef location,
                                           StringRef tensor) {
  if (folder.empty()) {
    fail("tensor '{0}' is stored in the file '{1}', but the model came from "
         "memory; pass the model's path instead",
         tensor, location);
    return std::nullopt;
  }
  // The model's author chose the text, so that is what is judged. Links in the
  // folder are the user's: a download cache is made of them.
  SmallString<256> relative(location), path(folder);
  llvm::sys::path::remove_dots(relative, /*remove_dot_dot=*/true);
  if (location.contains('\0') || llvm::sys::path::is_absolute(relative) ||
      relative == ".." || relative.starts_with("../")) {
    fail("tensor '{0}' is stored in '{1}', which is outside the model's folder",
         tensor, location);
    return std::nullopt;
  }
  llvm::sys::path::append(path, relative);
  if (!llvm::sys::fs::is_regular_file(path)) {
    fail("tensor '{0}' is stored in '{1}', which is missing from the model's "
         "folder",
         tensor, location);
    return std::nullopt;
  }
  return std::string(path);
}

void Reader::readExternal(const onnx::TensorProto &proto, uint64_t size,
                          TensorData &tensor) {
  StringRef location;
  uint64_t offset = 0, length = size;
  for (const onnx::StringStringEntryProto &entry : proto.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if ((key == "offset" && value.getAsInteger(10, offset)) ||
             (key == "length" && value.getAsInteger(10, length)))
      return fail("tensor '{0}' has the external {1} '{2}', not a byte count",
                  tensor.name, key, value);
  }
  if (length != size)
    return fail("tensor '{0}' has {1} bytes of data, but its shape needs {2}",
                tensor.name, length, size);
  std::optional<std::string> path = resolve(location, tensor.name);
  if (!path || size == 0)
    return;

  uint64_t fileSize = 0;
  std::error_code status = llvm::sys::fs::file_size(*path, fileSize);
  constexpr uint64_t kLargestPointerFile = 1024;
  if (!status && fileSize < kLargestPointerFile) {
    auto whole = llvm::MemoryBuffer::getFile(*path);
    if (whole && isGitLFSPointer((*whole)->getBuffer()))
      return fail("'{0}' is a Git LFS pointer, not weights; run 'git lfs pull'",
                  location);
  }
  if (!status && (offset > fileSize || size > fileSize - offset))
    return fail("'{0}' is truncated: it has {1} bytes, but tensor '{2}' needs "
                "{3} from offset {4}",
                location, fileSize, tensor.name, size, offset);
  auto buffer = llvm::MemoryBuffer::getFileSlice(*path, size, offset);
  if (!buffer)
    return fail("cannot read '{0}': {1}", location,
                buffer.getError().message());
  tensor.bytes = ArrayRef((*buffer)->getBufferStart(), size);
  tensor.owner = std::move(*buffer);
}

TensorData Reader::read(onnx::TensorProto &proto) {
  TensorData tensor;
  tensor.name = proto.name();
  tensor.type = static_cast<DataType>(proto.data_type());
  tensor.shape.assign(proto.dims().begin(), proto.dims().end());
  std::optional<int64_t> count = countElements(tensor.shape);
  if (!count)
    fail("tensor '{0}' has a negative extent, or is over the limit of {1} axes "
         "or {2} elements",
         tensor.name, kMaxRank, kMaxElements);
  if (proto.has_segment())
    fail("tensor '{0}' is stored in segments, which is not supported",
         tensor.name);
  // An unsupported type is refused later, by the node that uses it.
  const StorageType *storage = StorageType::get(tensor.type);
  size_t bits = storage ? storage->bits : 8 * getByteWidth(tensor.type);
  if (!count || !error.empty() || bits == 0)
    return tensor;
  uint64_t size = llvm::divideCeil(*count * bits, 8);
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    readExternal(proto, size, tensor);
  else if (proto.has_raw_data())
    tensor.setBytes(std::move(*proto.mutable_raw_data()));
  else
    tensor.setBytes(packTypedData(proto, tensor.type));
  if (tensor.bytes.size() != size)
    fail("tensor '{0}' has {1} bytes of data, but its shape needs {2}",
         tensor.name, tensor.bytes.size(), size);
  else if (storage)
    tensor.setBytes(widenStored(tensor.bytes, *count, *storage));
  return tensor;
}

ValueInfo Reader::read(const onnx::ValueInfoProto &proto) {
  ValueInfo info;
  info.name = proto.name();
  const onnx::TypeProto &type = proto.type();
  info.otherKind = type.has_sequence_type()        ? "sequence"
                   : type.has_map_type()           ? "map"
                   : type.has_optional_type()      ? "optional"
                   : type.has_sparse_tensor_type() ? "sparse tensor"
                                                   : "";
  if (type.tensor_type().elem_type() != 0)
    info.type = static_cast<DataType>(type.tensor_type().elem_type());
  if (type.tensor_type().has_shape()) {
    info.shape.emplace();
    for (const auto &dim : type.tensor_type().shape().dim())
      info.shape->push_back(
          {dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
  }
  return info;
}

/// The first IR version has no type, only the field that is set.
static onnx::AttributeProto::AttributeType
getType(const onnx::AttributeProto &proto) {
  using Proto = onnx::AttributeProto;
  return proto.type() != Proto::UNDEFINED ? proto.type()
         : proto.has_i()                  ? Proto::INT
         : proto.has_f()                  ? Proto::FLOAT
         : proto.has_s()                  ? Proto::STRING
         : proto.has_t()                  ? Proto::TENSOR
         : proto.has_g()                  ? Proto::GRAPH
         : proto.floats_size()            ? Proto::FLOATS
         : proto.strings_size()           ? Proto::STRINGS
                                          : Proto::INTS;
}

AttributeValue Reader::read(onnx::AttributeProto &proto) {
  if (!proto.ref_attr_name().empty())
    return AttributeReference{proto.ref_attr_name()};
  switch (getType(proto)) {
  case onnx::AttributeProto::INT:
    return int64_t{proto.i()};
  case onnx::AttributeProto::FLOAT:
    return proto.f();
  case onnx::AttributeProto::STRING:
    return proto.s();
  case onnx::AttributeProto::INTS:
    return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
  case onnx::AttributeProto::FLOATS:
    return std::vector<float>(proto.floats().begin(), proto.floats().end());
  case onnx::AttributeProto::STRINGS:
    return std::vector<std::string>(proto.strings().begin(),
                                    proto.strings().end());
  case onnx::AttributeProto::TENSOR:
    return read(*proto.mutable_t());
  case onnx::AttributeProto::GRAPH:
    return std::make_shared<const Graph>(read(*proto.mutable_g()));
  default:
    return std::monostate();
  }
}

NodeDef Reader::read(onnx::NodeProto &proto) {
  NodeDef node;
  node.op = proto.op_type();
  node.domain = normalizeDomain(proto.domain());
  node.overload = getOverload(proto, kNodeOverloadField);
  node.inputs.assign(proto.input().begin(), proto.input().end());
  node.outputs.assign(proto.output().begin(), proto.output().end());
  // Names are optional, but every message and location needs one.
  node.name = proto.name();
  for (const std::string &output : node.outputs)
    if (node.name.empty())
      node.name = output;
  for (onnx::AttributeProto &attribute : *proto.mutable_attribute())
    if (!node.attributes.emplace(attribute.name(), read(attribute)).second)
      fail("node '{0}' has two attributes named '{1}'", node.name,
           attribute.name());
  return node;
}

Graph Reader::read(onnx::GraphProto &proto) {
  Graph graph;
  for (const onnx::ValueInfoProto &input : proto.input())
    graph.inputs.push_back(read(input));
  for (const onnx::ValueInfoProto &output : proto.output())
    graph.outputs.push_back(read(output));
  // Of initializers with one name the last counts, as in ONNX Runtime.
  llvm::StringMap<const onnx::TensorProto *> latest;
  for (const onnx::TensorProto &initializer : proto.initializer())
    latest[initializer.name()] = &initializer;
  for (onnx::TensorProto &initializer : *proto.mutable_initializer())
    if (latest[initializer.name()] == &initializer)
      graph.initializers.push_back(read(initializer));
  for (const onnx::SparseTensorProto &sparse : proto.sparse_initializer())
    fail("initializer '{0}' is sparse, which is not supported",
         sparse.values().name());
  if (proto.node_size() > kMaxNodes) {
    fail("the model has more than {0} nodes", kMaxNodes);
    return graph;
  }
  for (onnx::NodeProto &node : *proto.mutable_node())
    graph.nodes.push_back(read(node));
  order(graph);
  return graph;
}

Function Reader::read(onnx::FunctionProto &proto) {
  Function function;
  function.opsets = readOpsets(proto);
  for (const std::string &input : proto.input())
    function.body.inputs.emplace_back().name = input;
  for (const std::string &output : proto.output())
    function.body.outputs.emplace_back().name = output;
  for (onnx::NodeProto &node : *proto.mutable_node())
    function.body.nodes.push_back(read(node));
  order(function.body);
  for (const std::string &name : proto.attribute())
    function.attributes[name] = std::nullopt;
  for (const std::string &bytes :
       getNewerField(proto, kFunctionAttributeDefaultField)) {
    onnx::AttributeProto attribute;
    if (attribute.ParseFromString(bytes))
      function.attributes[attribute.name()] = read(attribute);
    else
      fail("function '{0}' has a damaged attribute", proto.name());
  }
  return function;
}

llvm::Expected<Model> Reader::read(onnx::ModelProto &proto) {
  Model model;
  model.opsets = readOpsets(proto);
  // Opsets came with IR version 3.
  if (proto.ir_version() == 1 || proto.ir_version() == 2)
    model.opsets.try_emplace("", 1);
  if (!proto.has_graph() || model.opsets.empty())
    fail("it is truncated, or is not an ONNX model: it has no {0}",
         proto.has_graph() ? "opset" : "graph");
  // ONNX Runtime's optimizer may leave its own domain undeclared.
  model.opsets.try_emplace("com.microsoft", 1);
  model.graph = read(*proto.mutable_graph());
  for (onnx::FunctionProto &function : *proto.mutable_functions())
    model.functions[{normalizeDomain(function.domain()), function.name(),
                     getOverload(function, kFunctionOverloadField)}] =
        read(function);
  if (!error.empty())
    return llvm::createStringError(error);
  return model;
}

llvm::Expected<Model> readModel(StringRef bytes, StringRef folder,
                                std::istream *stream) {
  if (bytes.empty())
    return llvm::createStringError("the file is empty");
  if (isGitLFSPointer(bytes))
    return llvm::createStringError(
        "it is a Git LFS pointer, not the model; run 'git lfs pull'");
  if (bytes.size() > INT_MAX)
    return llvm::createStringError("an ONNX file cannot exceed 2 GB; save the "
                                   "model's weights as external data");
  onnx::ModelProto proto;
  if (stream
          ? !proto.ParseFromIstream(stream)
          : !proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return llvm::createStringError("it is truncated, damaged or nested too "
                                   "deeply, or is not an ONNX model");
  return Reader(folder).read(proto);
}

} // namespace mlir::nn::importer
