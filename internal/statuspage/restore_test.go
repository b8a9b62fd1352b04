package statuspage

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
)

type unreachableRestorer struct{ t *testing.T }

func (r unreachableRestorer) Restore(context.Context, restore.Request, func(restore.Result)) (restore.Result, error) {
	r.t.Error("the request reached the restorer")
	return restore.Result{}, nil
}

func TestRestoreHandler_IsDisabledOnAnOpenListenerWithoutAuth(t *testing.T) {
	for _, ip := range []net.IP{net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
		handler := &restoreHandler{restorer: unreachableRestorer{t}, isLoopback: isLoopbackListener(&net.TCPAddr{IP: ip})}
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "http://localhost/restore", strings.NewReader(`{"trace_ids": ["1"]}`)))
		assert.Equal(t, http.StatusForbidden, response.Code)
		assert.Contains(t, response.Body.String(), "not a loopback address and has no auth")
		assert.False(t, handler.isEnabled())
	}
}
