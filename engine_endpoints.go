package adaptivetailsamplingprocessor

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/component"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/fleet"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage"
)

var errNoArchive = errors.New("it has no archive")

// serveEndpoints serves the status page if counter is not nil, and the calls of a fleet's other members. a may be nil.
func (e *Engine) serveEndpoints(ctx context.Context, host component.Host, counter *statuspage.Counter, a *diskArchive) error {
	source := e.newStatusSource(counter)
	handleRestore := func(context.Context, []byte) ([]byte, error) { return nil, errNoArchive }
	if a != nil {
		source.Archive = a.files
		source.Restorer = a.restorer
		handleRestore = a.restorer.HandlePeerCall
	}
	if member := e.member; member != nil {
		source.Peers = &statuspage.Peers{
			OwnName: member.Name(),
			List:    member.ListPeers,
			CallLookup: func(ctx context.Context, peer string, request []byte) ([]byte, error) {
				return member.CallPeer(ctx, peer, fleet.MethodLookup, request)
			},
		}
		e.cleanup.addFunc(member.ServeCalls(map[fleet.Method]fleet.Handler{
			fleet.MethodLookup:  source.HandlePeerLookup,
			fleet.MethodRestore: handleRestore,
		}))
	}
	if counter == nil {
		return nil
	}
	stop, err := statuspage.Serve(ctx, *e.cfg.Debug.Get(), host, e.settings.TelemetrySettings, source)
	if err != nil {
		return err
	}
	e.cleanup.add("the status page", func(context.Context) error { return stop() })
	return nil
}
