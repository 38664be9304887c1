// How the loader talks to a process that runs an artifact for it: Server.c
// under qemu, Server.mjs in Node, or Page.mjs in a browser. Everything is
// little-endian.
//
// A request is a RemoteRequest, then:
//   create  nothing
//   query   a RemoteTensor per input
//   run     a RemoteTensor per input, the first kRemoteOptionBytes of an
//           nn_call_options, then each input's data
// A reply is a RemoteReply and its message, then on success:
//   query   a RemoteTensor per output
//   run     for each output, a RemoteTensor and its data

#ifndef NN_RUNTIME_REMOTE_PROTOCOL_H
#define NN_RUNTIME_REMOTE_PROTOCOL_H

#include "nn-c/Artifact.h"

/// The file descriptors that a server starts with.
enum { kRemoteSocket = 3, kRemoteArtifact = 4, kRemoteServer = 5 };

enum { kRemoteCreate, kRemoteQuery, kRemoteRun };

/// The fields before the pointers, which are alike on every machine.
enum { kRemoteOptionBytes = offsetof(nn_call_options, allocate) };

typedef struct RemoteRequest {
  int32_t operation;
  /// For create.
  int32_t threads;
} RemoteRequest;

typedef struct RemoteReply {
  int32_t code;
  int32_t messageBytes;
  /// For query.
  int64_t workspaceBytes;
} RemoteReply;

/// As a 64-bit machine lays it out; `data` means nothing to the receiver.
typedef nn_tensor RemoteTensor;

#endif // NN_RUNTIME_REMOTE_PROTOCOL_H
