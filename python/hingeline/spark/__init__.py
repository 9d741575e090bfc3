"""`pyspark.ml` estimators with MLlib's parameters, trained to a certified optimum.

The package must be installed on the executors too.
"""

from hingeline.spark._estimators import LinearSVC, LogisticRegression
from hingeline.spark._models import LinearSVCModel, LogisticRegressionModel

__all__ = ["LinearSVC", "LinearSVCModel", "LogisticRegression", "LogisticRegressionModel"]

# Spark saves a stage under its module's name, which must outlive the layout of this package.
for _name in __all__:
    globals()[_name].__module__ = __name__
