#!/bin/sh
# Everything that needs a GPU: its tests, then speed beside diffusers at the small and the full size.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
"$python" -c 'import torch; assert torch.cuda.is_available(), "there is no CUDA device"'
"$python" -m pytest -m gpu
"$python" benchmarks/speed.py --batch 256 --steps 20 --methods logistic_normal,beta,dirichlet --data binary
"$python" benchmarks/speed.py --net ddpmpp --batch 128 --steps 20 --methods logistic_normal,beta --data 8-bit
