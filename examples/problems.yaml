# A small Tensile config. List it, or check and time it:
#   lunatile problems examples/problems.yaml
#   lunatile bench examples/problems.yaml --device cpu
GlobalParameters:
  SortProblems: False

BenchmarkProblems:
  - # Batched TN products of halves, summed in single precision. Sizes are M, N, batch, K.
    - OperationType: GEMM
      DataType: h
      HighPrecisionAccumulate: True
      TransposeA: True
      TransposeB: False
      Batched: True
    - ForkParameters: # Kernel parameters are Tensile's own, and are ignored.
        - DepthU: [16, 32]
      BenchmarkFinalParameters:
        - ProblemSizes:
          - Exact: [96, 40, 3, 72, 128, 96, 80, 72] # Then ldd, ldc, lda and ldb.
          - Range: [[64, 128], 0, [2], [256]]

  - # A signal convolved with eight filters of three taps, padded by one at each end.
    - OperationType: TensorContraction
      DataType: s
      UseBeta: False
      NumIndicesC: 2
      IndexAssignmentsA: [0, 2]
      IndexAssignmentsB: [2, 1]
      MirrorDimsA: [2]
      ZeroPadA: [[0, 2, -1, -1]]
    - BenchmarkFinalParameters:
        - ProblemSizes:
          - Exact: {sizes: [1000, 8, 3], stridesA: [1, 1], padStartA: [1], padEndA: [1]}
