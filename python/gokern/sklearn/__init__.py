"""scikit-learn's neighbour estimators and DBSCAN, searching with a `gokern.Index`.

Each is a subclass of its namesake, whose own code serves whatever gokern lacks.
"""

from gokern.sklearn._dbscan import DBSCAN
from gokern.sklearn._neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestNeighbors,
    RadiusNeighborsTransformer,
)

__all__ = [
    "DBSCAN",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
]

# Pickles then name this module, which stays where it is.
for _name in __all__:
    globals()[_name].__module__ = __name__
