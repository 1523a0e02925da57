"""A conjugate-gradient solver and an FFT in CuPy."""

import cupy

cupy.random.seed(0)
factor = cupy.random.standard_normal((4096, 4096))
matrix = factor @ factor.T + 100 * cupy.eye(4096)
residual = cupy.ones(4096)
solution, direction = cupy.zeros(4096), residual.copy()
for _ in range(300):
    product = matrix @ direction
    before = residual @ residual
    rate = before / (direction @ product)
    solution += rate * direction
    residual -= rate * product
    if residual @ residual < 1e-16:
        break
    direction = residual + (residual @ residual) / before * direction
print(float(abs(cupy.fft.rfft(solution)).sum()).hex())
