#include "Builder.h"

#include "Error.h"

#include "nn-c/Builder.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

static MlirStringRef view(const std::string &text) {
  return mlirStringRefCreate(text.data(), text.size());
}

namespace {
/// Python refers to values by their position in a list, so that it can hold no
/// dangling pointer.
class Builder {
public:
  using Shape = std::vector<int64_t>;
  using Attribute = std::variant<bool, int64_t, double, std::string, Shape>;
  using Activation = std::tuple<std::string, double, double>;
  using Bytes =
      nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

  Builder() = default;
  Builder(const Builder &) = delete;
  ~Builder() { nnBuilderDestroy(builder); }

  void setLocation(const nb::bytes &name, unsigned line) {
    nnBuilderSetLocation(builder,
                         mlirStringRefCreate(name.c_str(), name.size()), line);
  }

  size_t addInput(const std::string &name, const std::string &type,
                  const Shape &shape,
                  const std::vector<std::string> &dimNames) {
    std::vector<MlirStringRef> names;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      names.push_back(view(dimNames.at(axis)));
    return keep(nnBuilderAddInput(builder, view(name), view(type), shape.size(),
                                  shape.data(), names.data()));
  }

  size_t addConstant(const std::string &type, const Shape &shape,
                     const Bytes &data) {
    const auto *bytes = reinterpret_cast<const char *>(data.data());
    return keep(nnBuilderAddConstant(builder, view(type), shape.size(),
                                     shape.data(),
                                     mlirStringRefCreate(bytes, data.size())));
  }

  void addOutput(size_t tensor, const std::string &name, bool isUnsigned) {
    nnBuilderAddOutput(builder, values.at(tensor), view(name), isUnsigned);
  }

  std::tuple<std::string, Shape> getType(size_t tensor) const {
    MlirValue value = values.at(tensor);
    Shape shape;
    for (intptr_t axis = 0; axis < nnTensorGetRank(value); ++axis)
      shape.push_back(nnTensorGetExtent(value, axis));
    MlirStringRef type = nnTensorGetType(value);
    return {std::string(type.data, type.length), shape};
  }

  size_t addNumber(int64_t number) {
    return keep(nnBuilderAddNumber(builder, number));
  }

  size_t addExtent(size_t tensor, intptr_t axis) {
    return keep(nnBuilderAddExtent(builder, values.at(tensor), axis));
  }

  size_t combineExtents(int kind, size_t lhs, size_t rhs) {
    return keep(nnBuilderCombineExtents(builder,
                                        static_cast<NNExtentOperator>(kind),
                                        values.at(lhs), values.at(rhs)));
  }

  std::vector<size_t> addOp(const std::string &name,
                            const std::vector<std::vector<size_t>> &operands,
                            const std::map<std::string, Attribute> &attributes,
                            const std::vector<Activation> &activations,
                            size_t numResults) {
    std::vector<std::vector<MlirValue>> groups;
    for (const std::vector<size_t> &operand : operands) {
      groups.emplace_back();
      for (size_t value : operand)
        groups.back().push_back(values.at(value));
    }
    for (const std::vector<MlirValue> &group : groups)
      nnBuilderPushOperand(builder, group.size(), group.data());
    for (const auto &[key, value] : attributes)
      setAttribute(view(key), value);
    for (const auto &[kind, alpha, beta] : activations)
      nnBuilderPushActivation(builder, view(kind), alpha, beta);

    std::vector<MlirValue> results(numResults);
    if (mlirLogicalResultIsFailure(
            nnBuilderAddOp(builder, view(name), numResults, results.data())))
      raise();
    std::vector<size_t> positions;
    for (MlirValue result : results)
      positions.push_back(keep(result));
    return positions;
  }

  nb::bytes write(bool asBytecode) {
    std::string contents;
    auto append = [](MlirStringRef piece, void *target) {
      static_cast<std::string *>(target)->append(piece.data, piece.length);
    };
    if (mlirLogicalResultIsFailure(
            nnBuilderWrite(builder, asBytecode, append, &contents)))
      raise();
    return nb::bytes(contents.data(), contents.size());
  }

private:
  [[noreturn]] void raise() {
    MlirStringRef error = nnBuilderGetError(builder);
    raiseError({error.data, error.length});
  }

  size_t keep(MlirValue value) {
    if (!value.ptr)
      raise();
    values.push_back(value);
    return values.size() - 1;
  }

  void setAttribute(MlirStringRef name, const Attribute &value) {
    if (const auto *integer = std::get_if<int64_t>(&value))
      nnBuilderSetInteger(builder, name, *integer);
    else if (const auto *number = std::get_if<double>(&value))
      nnBuilderSetFloat(builder, name, *number);
    else if (const auto *keyword = std::get_if<std::string>(&value))
      nnBuilderSetKeyword(builder, name, view(*keyword));
    else if (const auto *list = std::get_if<Shape>(&value))
      nnBuilderSetIntegers(builder, name, list->size(), list->data());
    else if (std::get<bool>(value))
      nnBuilderSetUnit(builder, name);
  }

  NNBuilder *builder = nnBuilderCreate();
  std::vector<MlirValue> values;
};
} // namespace

void bindBuilder(nb::module_ &module) {
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<>())
      .def("set_location", &Builder::setLocation)
      .def("add_input", &Builder::addInput)
      .def("add_constant", &Builder::addConstant)
      .def("add_output", &Builder::addOutput)
      .def("get_type", &Builder::getType)
      .def("add_number", &Builder::addNumber)
      .def("add_extent", &Builder::addExtent)
      .def("combine_extents", &Builder::combineExtents)
      .def("add_op", &Builder::addOp)
      .def("write", &Builder::write);
}
