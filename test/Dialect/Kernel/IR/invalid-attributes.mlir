// Invalid targets, schedules, and descriptions of an artifact.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'vector_bytes' must be a power of two from 16 to 64, got 24}}
#attribute = #nnk.cpu<architecture = x86, vector_bytes = 24, integer_dot = none,
  registers = 16, tile_rows = 6, tile_vectors = 2, l2_bytes = 524288>

// -----

// expected-error @below {{x86 has no dot product of signed_quads}}
#attribute = #nnk.cpu<architecture = x86, vector_bytes = 32, integer_dot = signed_quads,
  registers = 16, tile_rows = 6, tile_vectors = 2, l2_bytes = 524288>

// -----

// expected-error @below {{'invocations' must be a power of two from 32 to 128, got 256}}
#attribute = #nnk.gpu<invocations = 256, tile_rows = 8, tile_across = 16, tile_depth = 16, few_groups = 1>

// -----

// expected-error @below {{the unit of 'aarch64' cannot be}}
#attribute = #nnk.target<name = "aarch64",
  unit = #nnk.gpu<invocations = 128, tile_rows = 8, tile_across = 16, tile_depth = 16, few_groups = 1>>

// -----

// expected-error @below {{a tiling needs sizes from 0 to 2^31 - 1, and one above 0}}
#attribute = #nnk.tiling<[0, 0]>

// -----

// expected-error @below {{'fuse' must be from 0 to 16, got -1}}
#attribute = #nnk.tiling<[4], fuse = -1>

// -----

// expected-error @below {{'rows' must be from 1 to 16, got 0}}
#attribute = #nnk.register_tile<rows = 0, panel = 16, block = 1>

// -----

// expected-error @below {{'block' must be from 1 to 32, got 33}}
#attribute = #nnk.register_tile<rows = 6, panel = 16, block = 33, part = 4>

// -----

// expected-error @below {{'pixels' must be from 1 to 16, got 17}}
#attribute = #nnk.pixel_run<pixels = 17>

// -----

// expected-error @below {{'lanes' must be a power of two from 2 to 64, got 6}}
#attribute = #nnk.vector_loop<lanes = 6>

// -----

// expected-error @below {{'across' must be a power of two from 1 to 4, got 8}}
#attribute = #nnk.workgroup_tile<invocations = 128, across = 8, rows = 1, depth = 16, least_rows = 1,
  matrix = #nnk.matrix<operand = f16, rows = 16, columns = 16, depth = 16, subgroup = 32>>

// -----

// expected-error @below {{'invocations' must be a power of two from 1 to 1024, got 48}}
#attribute = #nnk.workgroup<invocations = 48>

// -----

// expected-error @below {{'nnk.target' must be an #nnk.target on a module}}
module attributes {nnk.target = "native"} {}

// -----

// expected-error @below {{unknown attribute "nnk.row_rank"}}
module attributes {nnk.row_rank = 1} {}

// -----

#target = #nnk.target<name = "x86-64-v3", unit = #nnk.cpu<architecture = x86, vector_bytes = 32,
  registers = 16, tile_rows = 6, tile_vectors = 2, l2_bytes = 524288, integer_dot = pairs>>
module attributes {nnk.target = #target} {
  func.func @f(%x: memref<f32>) {
    // expected-error @below {{cannot take the schedule #nnk.workgroup<invocations = 32> on this target}}
    linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = [],
                    nnk.schedule = #nnk.workgroup<invocations = 32>} outs(%x : memref<f32>) {
    ^bb0(%out: f32):
      linalg.yield %out : f32
    }
    return
  }
}

// -----

// expected-error @below {{'nn.inputs' must be}}
module attributes {nn.inputs = [{name = "x"}]} {
  nnk.weights dense<0> : tensor<1xi8>
}

// -----

// expected-error @below {{'nn.outputs' must be}}
module attributes {nn.outputs = [{name = "y", type = f32}]} {
  nnk.weights dense<0> : tensor<1xi8>
}

// -----

// expected-error @below {{'nn.messages' must be}}
module attributes {nn.messages = [1]} {
  nnk.weights dense<0> : tensor<1xi8>
}

// -----

// expected-error @below {{'nn.kernels' must be}}
module attributes {nn.kernels = ["contract"]} {
  nnk.weights dense<0> : tensor<1xi8>
}

// -----

// expected-error @below {{'nn.shaders' must be}}
module attributes {nn.shaders = [{name = "shader"}]} {
  nnk.weights dense<0> : tensor<1xi8>
}

// -----

// expected-error @below {{'nn.target' must be}}
module attributes {nn.target = "native"} {
  nnk.weights dense<0> : tensor<1xi8>
}

// -----

// expected-error @below {{'bits' must be a power of two from 2 to 8, got 3}}
#attribute = #nnk.blocks<bits = 3, group = 4, scale = f16>

// -----

// expected-error @below {{'rows' must be from 1 to 16, got 0}}
#attribute = #nnk.score_tile<rows = 0, vectors = 2, panels = 6, block = 48>

// -----

// expected-error @below {{a matrix takes f16 or i8, got 'f32'}}
#attribute = #nnk.matrix<operand = f32, rows = 16, columns = 16, depth = 16, subgroup = 32>

// -----

// expected-error @below {{'tiles' must be a list of #nnk.workgroup_tile}}
#attribute = #nnk.workgroup_tiles<tiles = [1], invocations = 128, across = 8>
