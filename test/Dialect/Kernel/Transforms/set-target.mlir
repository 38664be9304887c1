// RUN: nn-opt %s --nnk-set-target=target=x86-64-v3 -o %t
// RUN: FileCheck %s --check-prefix=V3 < %t
// RUN: nn-opt %s --nnk-set-target="target=aarch64 cpu=cortex-a76" | FileCheck %s --check-prefix=ARM
// RUN: nn-opt %s --nnk-set-target=target=vulkan | FileCheck %s --check-prefix=GPU

// V3: #nnk.target<name = "x86-64-v3", unit = #nnk.cpu<architecture = x86, vector_bytes = 32, registers = 16
// ARM: processor = "cortex-a76"{{.*}} integer_dot = signed_quads, by_lane = true
// GPU: #nnk.target<name = "vulkan", unit = #nnk.gpu<invocations = 128

// A module keeps its target, and takes no other.
// RUN: nn-opt %t --nnk-set-target | FileCheck %s --check-prefix=V3
// RUN: not nn-opt %t --nnk-set-target=target=x86-64-v4 2>&1 | FileCheck %s --check-prefix=CLASH
// RUN: not nn-opt %t --nnk-set-target=cpu=znver4 2>&1 | FileCheck %s --check-prefix=CLASH
// CLASH: error: the module's target is 'x86-64-v3', so it cannot be compiled for

// RUN: not nn-opt %s --nnk-set-target=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown target 'z80'
module {}
