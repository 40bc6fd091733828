from tests.helpers.cluster import cluster as cluster
