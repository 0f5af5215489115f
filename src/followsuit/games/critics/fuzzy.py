from followsuit.plants.fuzzy import FuzzyModel as FuzzyModel
