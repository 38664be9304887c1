// RUN: nn-opt %s --nnk-set-target=target=vulkan --nnk-outline-shaders | FileCheck %s

// CHECK: nn.shaders = [{bindings = 1 : i64, invocations = 8 : i64, label = "fill fast", name = "fill_shader", optional, push_words = 1 : i64, shared_bytes = 0 : i64}]
// CHECK-LABEL: nnk.func @fill
// CHECK: call @nnrt_fits
// CHECK: %[[CONTEXT:.*]] = nnk.base context
// CHECK: call @nnrt_dispatch(%[[CONTEXT]],
// CHECK: call @nnrt_bind(%[[CONTEXT]], %arg0, %c32
// CHECK: call @nnrt_push(%[[CONTEXT]],
// CHECK: gpu.module @fill_shader
// CHECK-NEXT: gpu.func @main({{.*}}<StorageBuffer>>, {{.*}}<PushConstant>>) kernel
// CHECK-SAME: workgroup_size = [8, 1, 1]
nnk.func @fill(%buffer: !nnk.buffer {nnk.written}, %value: f32) {
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  %view = nnk.view %buffer[] : memref<8xf32>
  %fits = nnk.fits "fast"
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
      threads(%tx, %ty, %tz) in (%sx = %eight, %sy = %one, %sz = %one) {
    %i = gpu.thread_id x
    memref.store %value, %view[%i] : memref<8xf32>
    gpu.terminator
  } {nnk.variant = "fast"}
  nnk.return
}

nnk.host run @nn_model_run {
  nnk.return
}
