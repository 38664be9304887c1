// nn_mlir._runtime: the base of nn_mlir.Model, over the loader's C API. It
// holds the path of a call whose inputs need no conversion, and leaves the rest
// to the Python subclass.

#include "Error.h"

#include "nn-c/Loader.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace nb = nanobind;
using namespace nb::literals;

static void check(NNError *error) {
  if (!error)
    return;
  std::string message = nnErrorGetMessage(error);
  nnErrorDestroy(error);
  raiseError(message);
}

static nb::object decode(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}

static nb::tuple toTuple(const int64_t *extents, int32_t rank) {
  nb::list list;
  for (int32_t axis = 0; axis < rank; ++axis)
    list.append(extents[axis]);
  return nb::tuple(list);
}

static PyArrayObject *asArray(nb::handle object) {
  return reinterpret_cast<PyArrayObject *>(object.ptr());
}

static PyArray_Descr *asDescr(nb::handle object) {
  return reinterpret_cast<PyArray_Descr *>(object.ptr());
}

/// Whether the artifact can use the memory of `object` as it is.
static bool isDense(nb::handle object, nb::handle dtype) {
  if (!PyArray_CheckExact(object.ptr()))
    return false;
  PyArrayObject *array = asArray(object);
  return PyArray_IS_C_CONTIGUOUS(array) && PyArray_NDIM(array) <= NN_MAX_RANK &&
         (PyArray_DESCR(array) == asDescr(dtype) ||
          PyArray_EquivTypes(PyArray_DESCR(array), asDescr(dtype)));
}

static void describe(nb::handle array, int32_t type, nn_tensor &tensor) {
  tensor.data = PyArray_DATA(asArray(array));
  tensor.type = type;
  tensor.rank = PyArray_NDIM(asArray(array));
  std::copy_n(PyArray_DIMS(asArray(array)), tensor.rank, tensor.shape);
}

/// Like `describe`, if `value` is an nn_mlir.DeviceArray. That checks that it
/// is of `dtype`, and on the device of `model`.
static bool describeResident(nb::handle value, nb::handle model,
                             nb::handle dtype, const nn_tensor_info &info,
                             nn_tensor &tensor) {
  if (!nb::hasattr(value, "_locate"))
    return false;
  nb::object address = value.attr("_locate")(model, decode(info.name), dtype);
  tensor.data = PyLong_AsVoidPtr(address.ptr());
  tensor.type = info.type;
  tensor.rank = 0;
  for (nb::handle extent : value.attr("shape"))
    if (tensor.rank < NN_MAX_RANK)
      tensor.shape[tensor.rank++] = nb::cast<int64_t>(extent);
  return true;
}

static nb::object checked(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

/// An array of the shape of `tensor` on its data, which `owner` keeps alive.
/// Without data, the array has its own.
static nb::object toArray(const nn_tensor &tensor, nb::handle dtype,
                          nb::object owner) {
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, asDescr(dtype.inc_ref()), tensor.rank, tensor.shape,
      nullptr, tensor.data, tensor.data ? NPY_ARRAY_CARRAY : 0, nullptr));
  if (owner && PyArray_SetBaseObject(asArray(array), owner.release().ptr()))
    throw nb::python_error();
  return array;
}

/// Whether the call itself finds memory for an output, as the query gave it.
static bool isUnbounded(const nn_tensor &output) {
  return std::count(output.shape, output.shape + output.rank, -1) != 0;
}

/// Returns a new array of the shape of `output`, and points that at it.
static nb::object allocateOutput(nn_tensor &output, nb::handle dtype) {
  // NumPy aligns to 16 bytes, and stores that straddle cache lines are slow.
  // For a small array, a second object would cost more than they do.
  constexpr npy_intp line = 64, small = 4096;
  npy_intp bytes = nn_tensor_bytes(&output) + line;
  nb::object owner;
  char *data = nullptr;
  if (bytes > small) {
    owner = checked(PyArray_SimpleNew(1, &bytes, NPY_UINT8));
    data = PyArray_BYTES(asArray(owner));
    data += -reinterpret_cast<uintptr_t>(data) % line;
  }
  output.data = data;
  nb::object array = toArray(output, dtype, owner);
  output.data = PyArray_DATA(asArray(array));
  return array;
}

namespace {
using Seed = std::optional<uint64_t>;

/// The memory of one call, kept for the next.
struct Frame {
  /// The inputs, then the outputs.
  std::vector<nn_tensor> tensors;
  /// Keeps the inputs alive while the GIL is released.
  std::vector<nb::object> inputs;
  std::unique_ptr<char[]> workspace;
  size_t capacity = 0, workspaceBytes = 0;
  /// What the last call would have needed to allocate nothing.
  size_t wanted = 0;

  nn_tensor *outputs() { return tensors.data() + inputs.size(); }
};

/// The GIL guards every member.
class Model {
public:
  Model(const nb::bytes &source, bool isPath, int32_t threads,
        std::optional<nb::bytes> device, bool profile)
      : threads(threads), device(std::move(device)), profiling(profile) {
    check(isPath ? nnModelOpenCopy(source.c_str(), &model)
                 : nnModelOpenBytes(source.data(), source.size(), &model));
    info = nnModelDescribe(model);
    for (int32_t i = 0; i < info->input_count; ++i)
      names.push_back(decode(info->inputs[i].name));
  }
  Model(const Model &) = delete;
  ~Model() { nnModelClose(model); }

  size_t getArtifactSize() const { return nnModelGetArtifactSize(model); }
  nb::bytes readArtifact(size_t offset, size_t size) const;
  nb::tuple getDescription() const;
  nb::list getDevices();
  nb::list getProfile();
  /// Also opens a lost device anew.
  void start();
  nb::object allocate(size_t bytes);
  void release(nb::handle address) const {
    nnModelRelease(model, PyLong_AsVoidPtr(address.ptr()));
  }
  void copy(nb::handle to, nb::handle from, size_t bytes) const;
  nb::tuple query(nb::handle inputs);
  /// With `InPlace`, a cache's output is its input.
  template <bool InPlace>
  nb::list run(nb::handle inputs, Seed seed);
  int32_t getRole(int32_t input) const { return nnModelGetRole(model, input); }
  nb::list runInto(nb::handle inputs, const nb::list &outputs,
                   nb::handle workspace, Seed seed);

  uint64_t memoryLimit = 0;

private:
  struct Recycle {
    Model *model;
    void operator()(Frame *frame) const {
      for (nb::object &input : frame->inputs)
        input.reset();
      model->idleFrames.emplace_back(frame);
    }
  };
  using FramePtr = std::unique_ptr<Frame, Recycle>;

  void startOnce();
  /// Returns a frame that describes `inputs`, and the outputs that they give.
  FramePtr prepare(nb::handle inputs);
  bool bindInputs(nb::handle inputs, Frame &frame) const;
  /// `results` has the array behind each output, or None if that has no bound.
  /// It is left with arrays of the real shapes.
  void execute(Frame &frame, void *workspace, size_t bytes, Seed seed,
               nb::list &results) const;
  nb::handle getOutputType(int32_t i) const {
    return dtypes[info->input_count + i];
  }

  NNLoadedModel *model = nullptr;
  const nn_model_info *info = nullptr;
  int32_t threads;
  std::optional<nb::bytes> device;
  bool profiling, started = false;
  std::vector<nb::object> names;
  /// Of the inputs, then of the outputs.
  std::vector<nb::object> dtypes;
  std::vector<std::unique_ptr<Frame>> idleFrames;
};
} // namespace

nb::bytes Model::readArtifact(size_t offset, size_t size) const {
  offset = std::min(offset, getArtifactSize());
  size = std::min(size, getArtifactSize() - offset);
  nb::object bytes = checked(PyBytes_FromStringAndSize(nullptr, size));
  nnModelReadArtifact(model, offset, PyBytes_AS_STRING(bytes.ptr()), size);
  return nb::borrow<nb::bytes>(bytes);
}

nb::tuple Model::getDescription() const {
  auto tensors = [](const nn_tensor_info *infos, int32_t count) {
    nb::list list;
    for (const nn_tensor_info *tensor = infos; count-- > 0; ++tensor) {
      nb::list dimNames;
      for (int32_t axis = 0; axis < tensor->rank; ++axis)
        dimNames.append(decode(tensor->dim_names[axis]));
      list.append(nb::make_tuple(decode(tensor->name), tensor->type,
                                 toTuple(tensor->shape, tensor->rank), dimNames,
                                 tensor->state));
    }
    return list;
  };
  return nb::make_tuple(decode(info->name), decode(info->target),
                        tensors(info->inputs, info->input_count),
                        tensors(info->outputs, info->output_count));
}

nb::list Model::getDevices() {
  int32_t count = 0;
  check(nnModelListDevices(model, nullptr, &count));
  std::vector<nn_device_info> devices(count);
  check(nnModelListDevices(model, devices.data(), &count));
  nb::list list;
  for (const nn_device_info &entry : devices)
    list.append(decode(entry.name));
  return list;
}

nb::list Model::getProfile() {
  startOnce();
  const nn_kernel_profile *kernel = nullptr;
  int32_t count = 0;
  check(nnModelProfile(model, &kernel, &count));
  nb::list list;
  for (; count-- > 0; ++kernel)
    list.append(nb::make_tuple(decode(kernel->name), kernel->calls,
                               kernel->nanoseconds * 1e-9, kernel->flops));
  return list;
}

void Model::start() {
  if (!started)
    return startOnce();
  NNError *error;
  {
    nb::gil_scoped_release release;
    error = nnModelRecover(model);
  }
  check(error);
}

nb::object Model::allocate(size_t bytes) {
  startOnce();
  void *data = nullptr;
  check(nnModelAllocate(model, bytes, &data));
  return checked(PyLong_FromVoidPtr(data));
}

void Model::copy(nb::handle to, nb::handle from, size_t bytes) const {
  void *target = PyLong_AsVoidPtr(to.ptr()),
       *source = PyLong_AsVoidPtr(from.ptr());
  NNError *error;
  {
    nb::gil_scoped_release release;
    error = nnModelCopy(model, target, source, bytes);
  }
  check(error);
}

void Model::startOnce() {
  if (started)
    return;
  // Python code may let another thread in, so it runs before anything changes.
  nb::object types = nb::find(this).attr("_dtypes")();
  if (started)
    return;
  nn_options options = {};
  options.size = sizeof options;
  options.threads = threads;
  options.device = device ? device->c_str() : nullptr;
  options.profile = profiling;
  check(nnModelStart(model, &options));
  for (nb::handle type : types)
    dtypes.push_back(nb::borrow(type));
  started = true;
}

bool Model::bindInputs(nb::handle inputs, Frame &frame) const {
  if (!PyDict_CheckExact(inputs.ptr()) ||
      PyDict_GET_SIZE(inputs.ptr()) != info->input_count)
    return false;
  for (int32_t i = 0; i < info->input_count; ++i) {
    nb::handle value = PyDict_GetItem(inputs.ptr(), names[i].ptr());
    if (!value)
      return false;
    frame.inputs[i] = nb::borrow(value);
    if (isDense(value, dtypes[i]))
      describe(value, info->inputs[i].type, frame.tensors[i]);
    else if (!describeResident(value, nb::find(this), dtypes[i],
                               info->inputs[i], frame.tensors[i]))
      return false;
  }
  return true;
}

Model::FramePtr Model::prepare(nb::handle inputs) {
  startOnce();
  if (idleFrames.empty()) {
    Frame &fresh = *idleFrames.emplace_back(std::make_unique<Frame>());
    fresh.inputs.resize(info->input_count);
    fresh.tensors.resize(info->input_count + info->output_count);
  }
  FramePtr frame(idleFrames.back().release(), Recycle{this});
  idleFrames.pop_back();
  if (!bindInputs(inputs, *frame) &&
      !bindInputs(nb::find(this).attr("_convert")(inputs), *frame))
    raiseError("an input has a rank above " + std::to_string(NN_MAX_RANK));
  check(nnModelQuery(model, frame->tensors.data(), frame->outputs(),
                     &frame->workspaceBytes));
  return frame;
}

void Model::execute(Frame &frame, void *workspace, size_t bytes, Seed seed,
                    nb::list &results) const {
  nn_call_options options = {};
  options.size = sizeof options;
  options.has_seed = seed.has_value();
  options.seed = seed.value_or(0);
  options.memory_limit = memoryLimit;
  frame.wanted = 0;
  NNError *error;
  {
    nb::gil_scoped_release release;
    error = nnModelInvoke(model, frame.tensors.data(), frame.outputs(),
                          workspace, bytes, &options);
  }
  check(error);
  frame.wanted = options.workspace_wanted;
  for (int32_t i = 0; i < info->output_count; ++i) {
    const nn_tensor &output = frame.outputs()[i];
    nb::handle given = PyList_GET_ITEM(results.ptr(), i);
    if (given.is_none())
      results[i] = toArray(
          output, getOutputType(i),
          nb::capsule(output.data, [](void *data) noexcept { free(data); }));
    else if (!PyArray_Check(given.ptr()))
      results[i] = given.attr("_trim")(toTuple(output.shape, output.rank));
    else if (!std::equal(output.shape, output.shape + output.rank,
                         PyArray_DIMS(asArray(given))))
      results[i] = toArray(output, getOutputType(i), nb::borrow(given));
  }
}

nb::tuple Model::query(nb::handle inputs) {
  FramePtr frame = prepare(inputs);
  nb::list shapes;
  for (int32_t i = 0; i < info->output_count; ++i)
    shapes.append(toTuple(frame->outputs()[i].shape, frame->outputs()[i].rank));
  return nb::make_tuple(shapes, frame->workspaceBytes);
}

template <bool InPlace>
nb::list Model::run(nb::handle inputs, Seed seed) {
  FramePtr frame = prepare(inputs);
  nb::list results;
  size_t boundBytes = 0, realBytes = 0;
  for (int32_t i = 0; i < info->output_count; ++i) {
    nn_tensor &output = frame->outputs()[i];
    if (int32_t input = info->outputs[i].state;
        InPlace && nnModelGetRole(model, input) == NN_ROLE_CACHE) {
      if (nb::handle cache = frame->inputs[input];
          PyArray_Check(cache.ptr()) && !PyArray_ISWRITEABLE(asArray(cache)))
        raiseError("a stream's cache must be writable");
      output.data = frame->tensors[input].data;
      results.append(frame->inputs[input]);
      continue;
    }
    boundBytes += nn_tensor_bytes(&output);
    results.append(isUnbounded(output)
                       ? nb::none()
                       : allocateOutput(output, getOutputType(i)));
  }
  size_t bytes = std::max(frame->workspaceBytes, frame->wanted);
  if (frame->capacity < bytes) {
    frame->capacity = frame->wanted = 0;
    frame->workspace.reset();
    frame->workspace.reset(new char[bytes]);
    frame->capacity = bytes;
  }
  execute(*frame, frame->workspace.get(), frame->capacity, seed, results);
  // A few results must not keep the memory of their bounds alive.
  for (int32_t i = 0; i < info->output_count; ++i)
    realBytes += nn_tensor_bytes(&frame->outputs()[i]);
  for (int32_t i = 0; 2 * realBytes < boundBytes && i < info->output_count; ++i)
    if (PyArray_Check(results[i].ptr()))
      results[i] = checked(PyArray_NewCopy(asArray(results[i]), NPY_CORDER));
  return results;
}

nb::list Model::runInto(nb::handle inputs, const nb::list &outputs,
                        nb::handle workspace, Seed seed) {
  FramePtr frame = prepare(inputs);
  // The tuple keeps the arrays alive, should another thread change the list.
  nb::tuple arrays(outputs);
  if (arrays.size() != static_cast<size_t>(info->output_count))
    raiseError("the model has " + std::to_string(info->output_count) +
               " outputs");
  if (!PyArray_Check(workspace.ptr()) ||
      PyArray_TYPE(asArray(workspace)) != NPY_UINT8 ||
      !PyArray_ISCARRAY(asArray(workspace)))
    raiseError("the workspace must be a contiguous, writable array of uint8");
  for (int32_t i = 0; i < info->output_count; ++i) {
    nb::handle array = arrays[i];
    if (array.is_none() && isUnbounded(frame->outputs()[i]))
      continue;
    if (!PyArray_Check(array.ptr()) &&
        describeResident(array, nb::find(this), getOutputType(i),
                         info->outputs[i], frame->outputs()[i]))
      continue;
    if (!isDense(array, getOutputType(i)) ||
        !PyArray_ISWRITEABLE(asArray(array)))
      raiseError(std::string("output '") + info->outputs[i].name +
                 "' must be a contiguous, writable array of its type");
    describe(array, info->outputs[i].type, frame->outputs()[i]);
  }
  nb::list results(arrays);
  execute(*frame, PyArray_DATA(asArray(workspace)),
          PyArray_NBYTES(asArray(workspace)), seed, results);
  return results;
}

/// Binds a public method, whose every failure is an nn_mlir.Error. A guard in
/// Python would add a large share to the time of a small call.
template <typename Result, typename... Args, typename... Names>
static void bindGuarded(nb::class_<Model> &type, const char *name,
                        Result (Model::*method)(Args...), const char *takes,
                        const char *doc, const Names &...names) {
  auto call = [method](Model &model, Args... args) -> Result {
    try {
      return (model.*method)(args...);
    } catch (const std::bad_alloc &) {
      raiseAsError(nb::handle(PyExc_MemoryError)("out of memory"));
    } catch (const nb::python_error &error) {
      if (!error.matches(PyExc_Exception))
        throw;
      raiseAsError(error.value());
    }
  };
  auto refuse = [name, takes](nb::handle, const nb::args &,
                              const nb::kwargs &) {
    raiseAsError(
        nb::handle(PyExc_TypeError)(name + std::string("() takes ") + takes));
  };
  type.def(name, call, names..., doc)
      .def(name, refuse, "Refuses other arguments.");
}

NB_MODULE(_runtime, module) {
  if (_import_array() < 0)
    throw nb::python_error();
  nb::class_<Model> type(module, "Model");
  type.def(nb::init<const nb::bytes &, bool, int32_t, std::optional<nb::bytes>,
                    bool>(),
           "source"_a, "is_path"_a, "threads"_a, "device"_a.none(), "profile"_a)
      .def_rw("_memory_limit", &Model::memoryLimit)
      .def("_artifact_size", &Model::getArtifactSize)
      .def("_read_artifact", &Model::readArtifact)
      .def("_describe", &Model::getDescription)
      .def("_allocate", &Model::allocate)
      .def("_release", &Model::release)
      .def("_copy", &Model::copy)
      .def("_role", &Model::getRole)
      .def("_profile", &Model::getProfile);
  const char *mapping = "one mapping from input names to arrays, by position";
  bindGuarded(type, "devices", &Model::getDevices, "no arguments",
              "Lists the Vulkan devices that the model can be given.");
  bindGuarded(type, "start", &Model::start, "no arguments",
              "Checks the CPU and starts threads or the device, ahead of the "
              "first call. Opens a device anew that was lost, or is a parent "
              "process's.");
  bindGuarded(type, "run", &Model::run<false>,
              "one mapping from input names to arrays, by position, and "
              "perhaps a seed from 0 to 2**64 - 1",
              "Computes the outputs from a mapping of input names to arrays.",
              nb::arg(), nb::kw_only(), "seed"_a = nb::none());
  bindGuarded(type, "_run_in_place", &Model::run<true>, mapping,
              "Like run, for a stream.", nb::arg(), nb::kw_only(),
              "seed"_a = nb::none());
  bindGuarded(type, "query", &Model::query, mapping,
              "Returns the outputs' shapes and the workspace's size in bytes.");
  bindGuarded(
      type, "run_into", &Model::runInto,
      "a mapping of inputs, a list of outputs and a workspace, by position",
      "Like run, into the caller's outputs and uint8 workspace.", nb::arg(),
      nb::arg(), nb::arg(), nb::kw_only(), "seed"_a = nb::none());
}
