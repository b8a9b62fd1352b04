package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
)

const documentedUserCredentials = ", username: sampler, password: other-hunter2"

// formatDocumentedUser returns a line of server configuration with the ACL from docs/deployment.md.
func formatDocumentedUser(t *testing.T) string {
	acl := regexp.MustCompile("`(~adaptive_tail_sampling[^`]*)`").FindSubmatch(fixture.ReadModuleFile("docs/deployment.md"))
	require.NotNil(t, acl)
	return "user sampler on >other-hunter2 " + string(acl[1])
}

func TestFleet_RequiresValidCredentials(t *testing.T) {
	t.Parallel()
	certificate, key := writeLoopbackCertificate(t)
	server := servertest.NewServer(t, "port 0", "tls-port PORT", "tls-auth-clients no", "tls-cert-file "+certificate, "tls-key-file "+key,
		"requirepass open-hunter2", formatDocumentedUser(t)).Start()
	startMember := func(settings string) *fixture.Fixture {
		return fixtures.New(t, fixture.FormatFleet(server.Endpoint, "timeout: 10s, "+settings)+noDelay+fixture.KeepErrors).Start()
	}
	trustCertificate := fmt.Sprintf("tls: {ca_file: %q}", certificate)
	assertSharedDecisions(t, []keyLister{connectWithTLS(t, server.Endpoint, certificate, "open-hunter2")}, 0,
		startMember(trustCertificate+", password: open-hunter2"), startMember(trustCertificate+documentedUserCredentials))

	for settings, expected := range map[string]string{
		"password: open-hunter2":                       "certificate",
		trustCertificate + ", password: wrong-hunter2": "WRONGPASS",
		trustCertificate:                               "NOAUTH",
	} {
		refused := startMember(settings)
		// The first attempt can time out on a busy machine.
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.ErrorContains(t, refused.Host.StatusError(), expected)
		}, time.Minute, 10*time.Millisecond)
		require.NotEmpty(t, refused.Logs.FilterMessageSnippet("Deciding alone").All())
		for _, entry := range refused.Logs.All() {
			assert.NotContains(t, fmt.Sprint(entry.Message, entry.ContextMap()), "hunter2")
		}
	}
}

// writeLoopbackCertificate writes a self-signed certificate and its key, and returns their paths.
func writeLoopbackCertificate(t *testing.T) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", fixture.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))),
		write("PRIVATE KEY", fixture.Must(x509.MarshalPKCS8PrivateKey(private)))
}

// tlsStoreClient is a keyLister for a store that requires TLS and a password.
type tlsStoreClient struct {
	t      *testing.T
	client valkey.Client
}

func connectWithTLS(t *testing.T, endpoint, certificatePath, password string) tlsStoreClient {
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(fixture.Must(os.ReadFile(certificatePath))))
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{endpoint}, Password: password, TLSConfig: &tls.Config{RootCAs: roots}, ForceSingleClient: true, DisableCache: true,
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return tlsStoreClient{t: t, client: client}
}

func (c tlsStoreClient) Keys(pattern string) []string {
	keys, err := c.client.Do(c.t.Context(), c.client.B().Keys().Pattern(pattern).Build()).AsStrSlice()
	assert.NoError(c.t, err)
	return keys
}
