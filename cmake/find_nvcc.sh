# Prints the path of an nvcc of CUDA 12 or 13, or fails. The arguments are further places to try.
# The build runs this script, and the program has its text compiled in, to run when it is given a
# kernel's source.
for nvcc in "${CUDACXX-}" nvcc "${CUDA_HOME-}/bin/nvcc" /usr/local/cuda/bin/nvcc "$@"; do
  case $("$nvcc" --version 2>/dev/null) in
    *"release 12."* | *"release 13."*) command -v "$nvcc" && exit ;;
  esac
done
exit 1
