#!/bin/sh
# Everything that needs a GPU: its tests, speed beside diffusers at two sizes, and bfloat16 against float32.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
"$python" -c 'import torch; assert torch.cuda.is_available(), "there is no CUDA device"'
"$python" -m pytest -m gpu
for how in none kernels cuda_graphs; do
    echo "runtime.compile=$how"
    "$python" benchmarks/speed.py --compile $how --batch 256 --steps 20 --methods logistic_normal,dirichlet --data binary
    "$python" benchmarks/speed.py --compile $how --net ddpmpp --batch 128 --steps 20 --methods beta --data 8-bit
done
"$python" benchmarks/precision.py
