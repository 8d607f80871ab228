# Prints the path of an nvcc of CUDA 13, or fails. The build runs this script, and the program has
# its text compiled in, to run when it is given a kernel's source.
for nvcc in "$CUDACXX" nvcc "$CUDA_HOME/bin/nvcc" /usr/local/cuda/bin/nvcc; do
  case $("$nvcc" --version 2>/dev/null) in
    *"release 13."*) command -v "$nvcc" && exit ;;
  esac
done
exit 1
