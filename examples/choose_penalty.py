"""Choose the lasso penalty for the diabetes data from 200 random splits."""

from sklearn.datasets import load_diabetes

import fastmetrics as fm

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)

# The score that chose the penalty flatters it, so some rows are kept back to judge the choice.
X_train, X_test, y_train, y_test = fm.train_test_split(X, y, rng=0)
net = fm.elastic_net_cv(X_train, y_train, cv=fm.MonteCarlo(200, rng=0), l1_ratio=1, rule="1se")
print(net)

print("\nThe sparsest model within one standard error of the best:")
for name, coefficient in zip(X.columns, net.coef, strict=True):
    if coefficient:
        print(f"  {name:4}{coefficient:9.3f}")

print("\nOn the rows kept back:")
predictions = {rule: net.predict(X_test, rule=rule) for rule in ("min", "1se")}
print(fm.evaluate(y_test, predictions, ["rmse", "r2"]))
