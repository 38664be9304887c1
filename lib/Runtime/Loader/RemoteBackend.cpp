#include "../Remote/Protocol.h"
#include "Backend.h"
#include "nn/Runtime/EmbeddedFile.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <iterator>
#include <mutex>
#include <spawn.h>
#include <sstream>
#include <sys/socket.h>
#include <sys/wait.h>

using namespace mlir::nn;
using namespace mlir::nn::runtime;

extern "C" const EmbeddedFile nn_server_files[];

/// The words of the environment variable `name`, or else of `fallback`.
static std::vector<std::string> getCommand(const char *name,
                                           const std::string &fallback) {
  const char *value = std::getenv(name);
  std::istringstream text(
      value && value[std::strspn(value, " \t\n")] ? value : fallback);
  return {std::istream_iterator<std::string>(text), {}};
}

/// An embedded file as an entry of a JavaScript object.
static std::string quoteFile(const std::string &name) {
  std::string text = '"' + name + "\": \"";
  for (char c : findEmbeddedFile(nn_server_files, name)) {
    if (c == '"' || c == '\\' || c == '\n')
      text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + "\",\n";
}

static std::vector<std::string> getServerCommand(const ArtifactFile &artifact,
                                                 const char *device) {
  std::vector<std::string> command;
  if (artifact.isForBrowser()) {
    command = getCommand("NN_NODE", "node");
    std::string script = "const SCRIPTS = {" + quoteFile("webgpu.mjs") +
                         quoteFile("Page.mjs") + "};\n";
    script += findEmbeddedFile(nn_server_files, "Browser.mjs");
    command.insert(command.end(), {"--input-type=module", "--eval", script,
                                   "--", device ? device : "auto"});
    return command;
  }
  if (artifact.architecture == "wasm32") {
    command = getCommand("NN_NODE", "node");
    // The baseline compiler would run the first calls many times slower.
    command.insert(command.end(),
                   {"--no-liftoff", "--input-type=module", "--eval"});
    command.emplace_back(findEmbeddedFile(nn_server_files, "Workers.mjs"));
    command.back() += findEmbeddedFile(nn_server_files, "Server.mjs");
  } else {
    command = getCommand("NN_QEMU", "qemu-" + artifact.architecture);
    // Where Debian's libc6-*-cross packages put another machine's libc.
    std::string root = "/usr/" + artifact.architecture + "-linux-gnu";
    if (!std::getenv("QEMU_LD_PREFIX") && access(root.c_str(), F_OK) == 0)
      command.insert(command.end(), {"-L", root});
    command.push_back("/proc/self/fd/" + std::to_string(kRemoteServer));
  }
  command.push_back(artifact.description.name);
  return command;
}

namespace {
class RemoteBackend final : public Backend {
public:
  explicit RemoteBackend(const ArtifactFile &artifact) : artifact(artifact) {}
  ~RemoteBackend() override { stop(); }

  bool isInProcess() const override { return false; }

  Status create(const nn_options &options) override {
    if (options.profile || options.parallel_for ||
        (options.device && !artifact.isForBrowser()))
      return Status::failure(
          "a model that runs in another process, as one for " +
          artifact.architecture +
          " does here, takes no profile, device or parallel-for");
    std::lock_guard lock(mutex);
    stop();
    NN_RETURN_IF_FAILED(spawn(options.device));
    RemoteRequest request = {kRemoteCreate, options.threads};
    send(&request, sizeof request);
    return receiveReply();
  }

  Status query(const nn_tensor *inputs, nn_tensor *outputs,
               size_t &workspaceBytes) override {
    std::lock_guard lock(mutex);
    // The workspace lies in the server.
    workspaceBytes = 0;
    sendRequest(kRemoteQuery, inputs);
    NN_RETURN_IF_FAILED(receiveReply());
    for (size_t i = 0; i < artifact.description.outputs.size(); ++i) {
      void *data = outputs[i].data;
      NN_RETURN_IF_FAILED(receive(&outputs[i], sizeof(RemoteTensor)));
      outputs[i].data = data;
    }
    return {};
  }

  Status run(const nn_tensor *inputs, const nn_tensor *outputs, void *,
             size_t) override {
    const std::vector<TensorInfo> &infos = artifact.description.outputs;
    std::vector<nn_tensor> results(outputs, outputs + infos.size());
    NN_RETURN_IF_FAILED(invoke(inputs, results.data(), nullptr, 0, nullptr));
    Status status;
    for (size_t i = 0; i < infos.size(); ++i) {
      if (results[i].data != outputs[i].data)
        std::free(results[i].data);
      if (formatTensorType(results[i]) != formatTensorType(outputs[i]))
        status = Status::failure("an output's shape depends on data, so the "
                                 "call needs invoke in place of run");
    }
    return status;
  }

  Status invoke(const nn_tensor *inputs, nn_tensor *outputs, void *, size_t,
                nn_call_options *given) override {
    nn_call_options options = {};
    if (given)
      std::memcpy(&options, given,
                  std::min<size_t>(given->size, sizeof options));
    options.size = kRemoteOptionBytes;
    if (!options.allocate || !options.release) {
      options.allocate = [](void *, size_t bytes) {
        return std::malloc(bytes);
      };
      options.release = [](void *, void *memory) { std::free(memory); };
    }
    std::vector<nn_tensor> expected(artifact.description.outputs.size());
    size_t workspaceBytes;
    NN_RETURN_IF_FAILED(query(inputs, expected.data(), workspaceBytes));
    for (size_t i = 0; i < expected.size(); ++i)
      if (formatTensorType(outputs[i]) != formatTensorType(expected[i]))
        return Status::failure("output '" +
                               artifact.description.outputs[i].name +
                               "' must be " + formatTensorType(expected[i]));

    std::lock_guard lock(mutex);
    sendRequest(kRemoteRun, inputs);
    send(&options, kRemoteOptionBytes);
    for (size_t i = 0; i < artifact.description.inputs.size(); ++i)
      send(inputs[i].data, nn_tensor_bytes(&inputs[i]));
    NN_RETURN_IF_FAILED(receiveReply());
    std::vector<nn_tensor> results(outputs, outputs + expected.size());
    Status status;
    for (size_t i = 0; i < results.size() && !status.failed(); ++i)
      status = receiveOutput(results[i], options);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!status.failed())
        outputs[i] = results[i];
      else if (results[i].data != outputs[i].data)
        options.release(options.user, results[i].data);
    }
    return status;
  }

  Status profile(const nn_kernel_profile *&, int32_t &) override {
    return Status::failure("the model was created without options.profile");
  }

  Status devices(nn_device_info *, int32_t &count) override {
    count = 0;
    return {};
  }

private:
  Status spawn(const char *device);

  /// Returns how the server ended, as waitpid gives it.
  int stop() {
    int status = 0;
    socket.reset();
    // A forked copy of this process may still hold the socket open.
    if (server > 0 && owner == getpid()) {
      kill(server, SIGKILL);
      waitpid(server, &status, 0);
    }
    server = 0;
    return status;
  }

  /// A failure shows when the reply is due, which may say why.
  void send(const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      ssize_t count =
          ::send(socket.get(), static_cast<const char *>(data) + done,
                 bytes - done, MSG_NOSIGNAL);
      if (count < 0 && errno != EINTR)
        return;
      done += std::max<ssize_t>(count, 0);
    }
  }

  void sendRequest(int32_t operation, const nn_tensor *inputs) {
    RemoteRequest request = {operation, 0};
    send(&request, sizeof request);
    send(inputs, artifact.description.inputs.size() * sizeof(RemoteTensor));
  }

  Status receive(void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      ssize_t count =
          read(socket.get(), static_cast<char *>(data) + done, bytes - done);
      if (count == 0 || (count < 0 && errno != EINTR))
        return describeExit(stop());
      done += std::max<ssize_t>(count, 0);
    }
    return {};
  }

  /// An output without a bound gets new memory.
  Status receiveOutput(nn_tensor &output, const nn_call_options &options) {
    RemoteTensor real;
    NN_RETURN_IF_FAILED(receive(&real, sizeof real));
    size_t bytes = nn_tensor_bytes(&real);
    real.data = std::count(output.shape, output.shape + output.rank, -1)
                    ? options.allocate(options.user, std::max<size_t>(bytes, 1))
                    : output.data;
    if (!real.data && bytes) {
      stop();
      return Status::failure("out of memory");
    }
    output = real;
    return receive(output.data, bytes);
  }

  Status receiveReply() {
    RemoteReply reply;
    NN_RETURN_IF_FAILED(receive(&reply, sizeof reply));
    std::string message(reply.messageBytes, '\0');
    NN_RETURN_IF_FAILED(receive(message.data(), message.size()));
    return reply.code ? Status::failure(message) : Status();
  }

  Status describeExit(int status) const {
    std::string text = "the process that runs this " + artifact.architecture +
                       " model has ended";
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL)
      text += std::string(": ") + strsignal(WTERMSIG(status));
    else if (artifact.architecture != "wasm32")
      text += "; qemu needs that architecture's libc, from Debian's "
              "libc6-arm64-cross or libc6-amd64-cross, or in QEMU_LD_PREFIX";
    return Status::failure(text);
  }

  const ArtifactFile &artifact;
  std::mutex mutex;
  File socket;
  pid_t server = 0, owner = 0;
};
} // namespace

Status RemoteBackend::spawn(const char *device) {
  std::string_view program =
      findEmbeddedFile(nn_server_files, "server-" + artifact.architecture);
  File programFile, artifactFile;
  NN_RETURN_IF_FAILED(createMemoryFile("nn-server", program, programFile));
  NN_RETURN_IF_FAILED(createMemoryFile("model", artifact.bytes, artifactFile));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
    return Status::failure(std::strerror(errno));
  socket.reset(ends[0]);
  File serverEnd(ends[1]);

  // Copies above the server's descriptors cannot overwrite each other there.
  const int sources[] = {serverEnd.get(), artifactFile.get(),
                         programFile.get()};
  File copies[std::size(sources)];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (size_t i = 0; i < std::size(sources); ++i) {
    copies[i].reset(fcntl(sources[i], F_DUPFD_CLOEXEC, kRemoteServer + 1));
    posix_spawn_file_actions_adddup2(&actions, copies[i].get(),
                                     kRemoteSocket + i);
  }
  std::vector<std::string> command = getServerCommand(artifact, device);
  std::vector<char *> arguments;
  for (std::string &word : command)
    arguments.push_back(word.data());
  arguments.push_back(nullptr);
  owner = getpid();
  int error = posix_spawnp(&server, arguments[0], &actions, nullptr,
                           arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (!error)
    return {};
  server = 0;
  return Status::failure(
      "cannot start " + command[0] + ", which runs " + artifact.architecture +
      " models here: " + std::strerror(error) + "; Debian has it in " +
      (artifact.architecture == "wasm32" ? "nodejs" : "qemu-user"));
}

std::unique_ptr<Backend>
runtime::createRemoteBackend(const ArtifactFile &artifact) {
  return std::make_unique<RemoteBackend>(artifact);
}
