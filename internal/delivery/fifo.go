package delivery

import (
	"container/list"
	"slices"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// fifo holds a tenant's waiting requests, in one list for each mergeKey. It serves the lists in round-robin
// order, so that neither an expired token nor invalid records block the others. The zero value is empty.
type fifo struct {
	lists map[mergeKey]*requestList
	ring  list.List // of *requestList
}

// mergeKey is equal for requests that may be merged. Quarantined requests never are, and have a zero tenant.
// isRetry separates their lists, so that the halves of a bisection do not wait behind the isolated invalid records.
type mergeKey struct {
	tenant  tenant.Key
	isRetry bool
}

type requestList struct {
	key      mergeKey
	requests list.List // of request
}

func (f *fifo) isEmpty() bool { return f.ring.Len() == 0 }

func (f *fifo) hasQuarantined() bool { return f.countQuarantinedLists() > 0 }

func (f *fifo) countQuarantinedLists() (count int) {
	for _, isRetry := range []bool{false, true} {
		if f.lists[mergeKey{isRetry: isRetry}] != nil {
			count++
		}
	}
	return count
}

// countKeys estimates the number of tenant keys. One key has up to two lists.
func (f *fifo) countKeys() int { return max(f.ring.Len()-f.countQuarantinedLists()-1, 1) }

func (f *fifo) pushBack(r request) { f.findList(r).requests.PushBack(r) }

func (f *fifo) pushFront(r request) { f.findList(r).requests.PushFront(r) }

func (f *fifo) findList(r request) *requestList {
	key := mergeKey{isRetry: r.history.count > 0}
	if !r.isQuarantined {
		key.tenant = r.tenant().Key()
	}
	if f.lists == nil {
		f.lists = map[mergeKey]*requestList{}
	}
	if f.lists[key] == nil {
		f.lists[key] = &requestList{key: key}
		f.ring.PushBack(f.lists[key])
	}
	return f.lists[key]
}

// pop removes the next request, merged with those behind it up to maxSize. The result has the first one's history.
func (f *fifo) pop(maxSize int) request {
	l := f.ring.Remove(f.ring.Front()).(*requestList)
	first := l.requests.Remove(l.requests.Front()).(request)
	batches := slices.Clip(first.batches)
	size := first.size
	for !first.isQuarantined && l.requests.Len() > 0 {
		size += l.requests.Front().Value.(request).size
		if size > maxSize {
			break
		}
		batches = append(batches, l.requests.Remove(l.requests.Front()).(request).batches...)
	}
	if l.requests.Len() > 0 {
		f.ring.PushBack(l)
	} else {
		delete(f.lists, l.key)
	}
	return first.withBatches(batches...)
}
