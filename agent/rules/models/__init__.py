"""Learned models as rules: one adapter, and a file for each of scikit-learn's estimators.

scikit-learn is imported only when a model is fitted or delivered.
"""
