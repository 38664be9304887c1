// Runs an artifact on the loader's behalf, under qemu: `server PREFIX`. It is
// freestanding like the embedded runtime, so building it needs no cross tools.

#include "Libc.h"
#include "Protocol.h"

long read(int file, void *data, size_t bytes);
long write(int file, const void *data, size_t bytes);
int snprintf(char *text, size_t bytes, const char *format, ...);
size_t strlen(const char *text);
char *dlerror(void);
_Noreturn void exit(int status);

static void receive(void *data, size_t bytes) {
  for (long count; bytes; bytes -= count, data = (char *)data + count)
    if ((count = read(kRemoteSocket, data, bytes)) <= 0)
      exit(0);
}

static void send(const void *data, size_t bytes) {
  for (long count; bytes; bytes -= count, data = (const char *)data + count)
    if ((count = write(kRemoteSocket, data, bytes)) <= 0)
      exit(0);
}

static void reply(nn_status status, size_t workspaceBytes) {
  RemoteReply header = {status.code, strlen(status.message), workspaceBytes};
  send(&header, sizeof header);
  send(status.message, header.messageBytes);
}

static _Noreturn void fail(int32_t code, const char *message) {
  reply((nn_status){code, message}, 0);
  exit(1);
}

/// Memory full of NaNs, so that reading what was never written shows.
static void *allocate(size_t bytes) {
  void *memory = malloc(bytes + 1);
  if (!memory)
    fail(NN_OUT_OF_MEMORY, "out of memory");
  return memset(memory, 0xff, bytes);
}

static void *find(void *library, const char *prefix, const char *function) {
  char name[512];
  snprintf(name, sizeof name, "%s_%s", prefix, function);
  return library ? dlsym(library, name) : NULL;
}

static void *lookUp(void *library, const char *prefix, const char *function) {
  void *address = find(library, prefix, function);
  if (!address)
    fail(NN_INVALID_ARGUMENT, dlerror());
  return address;
}

int main(int argc, char **argv) {
  void *library = dlopen("/proc/self/fd/4", RTLD_NOW);
  const nn_model_info *(*describe)(void) = lookUp(library, argv[1], "describe");
  nn_status (*create)(const nn_options *, nn_model **) =
      lookUp(library, argv[1], "create");
  nn_status (*query)(const nn_model *, const nn_tensor *, nn_tensor *,
                     size_t *) = lookUp(library, argv[1], "query");
  nn_status (*run)(nn_model *, const nn_tensor *, const nn_tensor *, void *,
                   size_t) = lookUp(library, argv[1], "run");
  // An artifact of release 0.1 lacks these.
  void (*explain)(const nn_model *, const nn_tensor *, char *, size_t) =
      find(library, argv[1], "explain");
  nn_status (*invoke)(nn_model *, const nn_tensor *, nn_tensor *, void *,
                      size_t, nn_call_options *) =
      find(library, argv[1], "invoke");

  int32_t inputCount = describe()->input_count;
  int32_t count = inputCount + describe()->output_count;
  nn_tensor *tensors = allocate(count * sizeof(nn_tensor));
  nn_tensor *outputs = tensors + inputCount;
  nn_model *model = NULL;
  for (;;) {
    RemoteRequest request;
    receive(&request, sizeof request);
    if (request.operation == kRemoteCreate) {
      nn_options options = {.size = sizeof options, .threads = request.threads};
      reply(create(&options, &model), 0);
      continue;
    }

    receive(tensors, inputCount * sizeof(nn_tensor));
    size_t workspaceBytes = 0;
    nn_status status = query(model, tensors, outputs, &workspaceBytes);
    if (request.operation == kRemoteQuery) {
      char text[1024];
      if (status.code == NN_INVALID_SHAPE && explain) {
        explain(model, tensors, text, sizeof text);
        status.message = text[0] ? text : status.message;
      }
      reply(status, workspaceBytes);
      if (!status.code)
        send(outputs, (count - inputCount) * sizeof(nn_tensor));
      continue;
    }

    // The loader asks for a run only with inputs that passed a query.
    nn_call_options options = {0};
    receive(&options, kRemoteOptionBytes);
    void *given[count + 1];
    for (int32_t i = 0; i < count; ++i)
      tensors[i].data = given[i] = allocate(nn_tensor_bytes(&tensors[i]));
    for (int32_t i = 0; i < inputCount; ++i)
      receive(tensors[i].data, nn_tensor_bytes(&tensors[i]));
    void *workspace = allocate(workspaceBytes);
    status = invoke ? invoke(model, tensors, outputs, workspace, workspaceBytes,
                             &options)
                    : run(model, tensors, outputs, workspace, workspaceBytes);
    reply(status, 0);
    for (int32_t i = 0; i < count; ++i) {
      if (i >= inputCount && !status.code) {
        send(&tensors[i], sizeof(nn_tensor));
        send(tensors[i].data, nn_tensor_bytes(&tensors[i]));
      }
      if (tensors[i].data != given[i])
        free(tensors[i].data);
      free(given[i]);
    }
    free(workspace);
  }
}

// The entry point that crt1.o would provide.
#if defined(__aarch64__)
__asm__(".globl _start\n_start:\n"
        "mov x29, #0\n mov x30, #0\n mov x5, x0\n"
        "ldr x1, [sp]\n add x2, sp, #8\n mov x6, sp\n"
        "adrp x0, main\n add x0, x0, :lo12:main\n"
        "mov x3, #0\n mov x4, #0\n bl __libc_start_main\n");
#else
__asm__(".globl _start\n_start:\n"
        "xor %ebp, %ebp\n mov %rdx, %r9\n pop %rsi\n mov %rsp, %rdx\n"
        "and $-16, %rsp\n push %rax\n push %rsp\n"
        "xor %r8d, %r8d\n xor %ecx, %ecx\n lea main(%rip), %rdi\n"
        "call __libc_start_main@PLT\n");
#endif
