package slab

import "iter"

// Link holds a value's neighbors in a List. A value that is in no list has the zero Link.
type Link struct{ previous, next Ref }

// List is an intrusive doubly linked FIFO list of a slab's values. The links are stored in the values, so it
// does not allocate.
type List[T any] struct {
	slab       *Slab[T]
	getLink    func(*T) *Link
	head, tail Ref
}

// NewList returns an empty list. getLink returns a value's Link. A value can be in only one of the lists that
// use the same Link.
func NewList[T any](s *Slab[T], getLink func(*T) *Link) List[T] {
	return List[T]{slab: s, getLink: getLink}
}

func (l *List[T]) linkAt(ref Ref) *Link { return l.getLink(l.slab.At(ref)) }

// First returns the oldest value, or nil.
func (l *List[T]) First() *T { return l.slab.At(l.head) }

// Next returns the value after value, which must be in the list, or nil.
func (l *List[T]) Next(value *T) *T { return l.slab.At(l.getLink(value).next) }

// Has reports whether ref is in the list. ref must not be in another list that uses the same Link.
func (l *List[T]) Has(ref Ref) bool { return l.head == ref || l.linkAt(ref).previous != 0 }

// Push adds a value at the end.
func (l *List[T]) Push(ref Ref) {
	*l.linkAt(ref) = Link{previous: l.tail}
	if l.tail == 0 {
		l.head = ref
	} else {
		l.linkAt(l.tail).next = ref
	}
	l.tail = ref
}

// Remove unlinks ref. It does nothing if Has(ref) is false.
func (l *List[T]) Remove(ref Ref) {
	if !l.Has(ref) {
		return
	}
	link := l.linkAt(ref)
	if link.previous == 0 {
		l.head = link.next
	} else {
		l.linkAt(link.previous).next = link.next
	}
	if link.next == 0 {
		l.tail = link.previous
	} else {
		l.linkAt(link.next).previous = link.previous
	}
	*link = Link{}
}

// All yields the values, oldest first. The caller may remove the value that was just yielded.
func (l *List[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for value := l.First(); value != nil; {
			next := l.Next(value)
			if !yield(value) {
				return
			}
			value = next
		}
	}
}
