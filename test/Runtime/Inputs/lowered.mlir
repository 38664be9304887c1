// A model as the pipelines leave it, written by hand so that the runtime is
// tested apart from them: y[i] = x[i] * weights[0], and ranges[i] is where the
// task that computed y[i] began. x may have at most 1000 elements, and the run
// fails if x[0] is negative.

module attributes {
  nn.inputs = [{name = "x", type = tensor<?xf32>, dim_names = ["n"]}],
  nn.outputs = [{name = "y", type = tensor<?xf32>}, {name = "ranges", type = tensor<?xi64>}],
  nn.messages = ["x is too long", "x starts with a negative number"],
  nn.kernels = [{name = "scale"}]
} {
  llvm.mlir.global internal constant @nn_weights(dense_resource<weights> : tensor<4xi8>) : !llvm.array<4 x i8>
  llvm.func @nnrt_parallel_for(!llvm.ptr, !llvm.ptr, !llvm.ptr, i64)
  llvm.func @nnrt_profile(!llvm.ptr) -> !llvm.ptr
  llvm.func @nnrt_profile_begin(!llvm.ptr)
  llvm.func @nnrt_profile_end(!llvm.ptr, i64, i64)

  llvm.func @nn_model_shapes(%in: !llvm.ptr, %out: !llvm.ptr, %workspace: !llvm.ptr) -> i32 {
    %n = llvm.load %in : !llvm.ptr -> i64
    %second = llvm.getelementptr %out[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %n, %out : i64, !llvm.ptr
    llvm.store %n, %second : i64, !llvm.ptr
    %bytes = llvm.mlir.constant(24 : i64) : i64
    llvm.store %bytes, %workspace : i64, !llvm.ptr
    %limit = llvm.mlir.constant(1000 : i64) : i64
    %long = llvm.icmp "sgt" %n, %limit : i64
    %result = llvm.zext %long : i1 to i32
    llvm.return %result : i32
  }

  llvm.func internal @task(%captures: !llvm.ptr, %begin: i64, %end: i64) {
    %pointers = llvm.load %captures : !llvm.ptr -> !llvm.array<3 x ptr>
    %x = llvm.extractvalue %pointers[0] : !llvm.array<3 x ptr>
    %y = llvm.extractvalue %pointers[1] : !llvm.array<3 x ptr>
    %ranges = llvm.extractvalue %pointers[2] : !llvm.array<3 x ptr>
    %weights = llvm.mlir.addressof @nn_weights : !llvm.ptr
    %scale = llvm.load %weights : !llvm.ptr -> f32
    %one = llvm.mlir.constant(1 : i64) : i64
    llvm.br ^loop(%begin : i64)
  ^loop(%i: i64):
    %from = llvm.getelementptr %x[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %to = llvm.getelementptr %y[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %range = llvm.getelementptr %ranges[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %value = llvm.load %from {alignment = 1} : !llvm.ptr -> f32
    %product = llvm.fmul %value, %scale : f32
    llvm.store %product, %to {alignment = 1} : f32, !llvm.ptr
    llvm.store %begin, %range {alignment = 1} : i64, !llvm.ptr
    %next = llvm.add %i, %one : i64
    %more = llvm.icmp "slt" %next, %end : i64
    llvm.cond_br %more, ^loop(%next : i64), ^done
  ^done:
    llvm.return
  }

  llvm.func @nn_model_run(%context: !llvm.ptr, %extents: !llvm.ptr, %inputs: !llvm.ptr,
                          %outputs: !llvm.ptr, %workspace: !llvm.ptr) -> i32 {
    %n = llvm.load %extents : !llvm.ptr -> i64
    %x = llvm.load %inputs : !llvm.ptr -> !llvm.ptr
    %results = llvm.load %outputs : !llvm.ptr -> !llvm.array<2 x ptr>
    %rest = llvm.getelementptr %workspace[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
    llvm.store %x, %workspace : !llvm.ptr, !llvm.ptr
    llvm.store %results, %rest : !llvm.array<2 x ptr>, !llvm.ptr
    %task = llvm.mlir.addressof @task : !llvm.ptr
    %null = llvm.mlir.zero : !llvm.ptr
    %site = llvm.mlir.constant(0 : i64) : i64
    %profile = llvm.call @nnrt_profile(%context) : (!llvm.ptr) -> !llvm.ptr
    %timed = llvm.icmp "ne" %profile, %null : !llvm.ptr
    llvm.cond_br %timed, ^timed, ^plain
  ^timed:
    llvm.call @nnrt_profile_begin(%context) : (!llvm.ptr) -> ()
    llvm.call @nnrt_parallel_for(%context, %task, %workspace, %n) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i64) -> ()
    llvm.call @nnrt_profile_end(%context, %site, %n) : (!llvm.ptr, i64, i64) -> ()
    llvm.br ^check
  ^plain:
    llvm.call @nnrt_parallel_for(%context, %task, %workspace, %n) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i64) -> ()
    llvm.br ^check
  ^check:
    %passed = llvm.mlir.constant(0 : i32) : i32
    %empty = llvm.icmp "eq" %n, %site : i64
    llvm.cond_br %empty, ^done(%passed : i32), ^first
  ^first:
    %value = llvm.load %x {alignment = 1} : !llvm.ptr -> f32
    %zero = llvm.mlir.constant(0.0 : f32) : f32
    %negative = llvm.fcmp "olt" %value, %zero : f32
    %failed = llvm.mlir.constant(2 : i32) : i32
    %status = llvm.select %negative, %failed, %passed : i1, i32
    llvm.br ^done(%status : i32)
  ^done(%result: i32):
    llvm.return %result : i32
  }
}

{-#
  dialect_resources: { builtin: { weights: "0x0400000000004040" } }
#-}
