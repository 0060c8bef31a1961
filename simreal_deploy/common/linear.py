"""Linear algebra for compiled code, where a call to LAPACK would cost more than the arithmetic."""

from simreal_deploy.common.arrays import Floats


def dot(a: Floats, b: Floats) -> float:
    """Over the length of `a`; `b` may be longer."""
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


def solve_in_place(matrix: Floats, vector: Floats) -> None:
    """`vector` becomes x of `matrix x = vector`. A positive definite matrix needs no pivoting."""
    size = len(vector)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(pivot + 1, size):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] /= matrix[row, row]
