"""How hot loops are compiled: numba, and SIMD by way of LLVM."""
