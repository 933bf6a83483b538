// Package ndcopy tests samples/ndcopy, as processes.
package ndcopy
