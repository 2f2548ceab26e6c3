from tests.models.cases import case, fitted_cases  # noqa: F401
