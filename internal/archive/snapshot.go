package archive

import (
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// Snapshot is a copy in memory of the records of pending traces, which can be read like archived ones. The zero value is empty.
type Snapshot struct {
	blocks  []snapshotBlock
	indexes map[*block.Block]int
}

type snapshotBlock struct {
	origin     block.Origin
	encoded    []byte
	recordSets []uint16
}

// AddChain copies the blocks of chain that the snapshot does not have. No block may be released between two calls.
func (s *Snapshot) AddChain(chain block.Chain) {
	if s.indexes == nil {
		s.indexes = map[*block.Block]int{}
	}
	for source, recordSet := range chain.Segments() {
		index, found := s.indexes[source]
		if !found {
			index = len(s.blocks)
			s.indexes[source] = index
			s.blocks = append(s.blocks, snapshotBlock{origin: source.Origin, encoded: source.AppendStored(nil)})
		}
		s.blocks[index].recordSets = append(s.blocks[index].recordSets, recordSet)
	}
}

// ReadRecords calls visit for each block.
func (s *Snapshot) ReadRecords(tenants tenant.Policy, visit func(Records) error) error {
	for _, b := range s.blocks {
		payload, err := block.ReadSegments(field.NewReader(b.encoded), b.recordSets)
		if err == nil {
			err = visit(Records{Stream: b.origin.Stream, Tenant: []byte(tenants.EncodeWithoutCredentials(b.origin.Tenant)), Payload: payload})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
