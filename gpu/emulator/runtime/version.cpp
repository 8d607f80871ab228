// All that libcudart.so.12 and libcudart.so.13 have of their own. Both lead to one library.

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

int cudaRuntimeGetVersion(int* version) {
  *version = PTXEMU_CUDA_VERSION;
  return 0;
}

int cudaDriverGetVersion(int* version) {
  return cudaRuntimeGetVersion(version);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
