"""Save scikit-learn's copy of the Wisconsin Breast Cancer table (Wolberg, Street, Mangasarian) as a CSV file."""

import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer

path = Path(sys.argv[1])
path.parent.mkdir(parents=True, exist_ok=True)
cancer = load_breast_cancer(as_frame=True)
cancer.data.assign(diagnosis=cancer.target_names[cancer.target]).to_csv(path, index=False)
