package sam_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// docker takes the four commands that localstack/run may give. "up" notes the network
// and the port, and waits for the test to serve there.
const docker = `#!/bin/sh
set -eu
cd "$TARRY_TEST_STAND_IN"
case "$*" in
info | "compose version") ;;
"compose -f "*" -p "*" up --wait --wait-timeout "*)
	grep -q '^  localstack:' "$3"
	echo "$5_default $LOCALSTACK_PORT" >draft && mv draft network
	until [ -e serving ] || [ ! -e network ]; do sleep 0.05; done ;;
"compose -f "*" -p "*" down --volumes") grep -q "^$5_default " network && rm network ;;
*) echo "docker: unknown command: $*" >&2; exit 1 ;;
esac
`

func TestWithDockerTheBuiltFunctionsGoThroughSamLocalInvoke(t *testing.T) {
	needBuild(t)
	t.Parallel()
	dir := t.TempDir()
	for name, script := range map[string]string{
		"docker": docker,
		"sam":    "#!/bin/sh\nSAM_CLI_TELEMETRY=0 __SAM_CLI_APP_DIR=.tools/sam/state exec .tools/sam/bin/python tests/sam/standin.py \"$@\"\n",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), "make", "--no-print-directory", "-C", root, "sam-invoke", "EVENT=events/turn.json", "SAM="+dir+"/sam")
	cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "TARRY_TEST_STAND_IN="+dir, "TARRY_TEST_LOCALSTACK=", "TARRY_LOCALSTACK=")
	cmd.Stdout, cmd.Stderr = &output, &output
	check(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	var network []byte
	for len(network) == 0 {
		select {
		case err := <-exited:
			t.Fatalf("LocalStack was never started (%v):\n%s", err, &output)
		case <-time.After(20 * time.Millisecond):
			network, _ = os.ReadFile(filepath.Join(dir, "network")) // not there yet
		}
	}
	publish(t, strings.Fields(string(network))[1])
	check(t, os.WriteFile(filepath.Join(dir, "serving"), nil, 0o600))

	err := <-exited
	if want := regexp.MustCompile(`through sam local invoke\nok +TurnFunction +turn +acknowledged; session order-17 has its turn\n$`); err != nil || !want.MatchString(output.String()) {
		t.Errorf("got %v:\n%s", err, &output)
	}
	if _, err := os.Stat(filepath.Join(dir, "network")); err == nil {
		t.Error("LocalStack's container was left running")
	}
}

// publish serves this test's LocalStack on one port, as its container would.
func publish(t *testing.T, port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			variable := "AWS_ENDPOINT_URL"
			if strings.HasPrefix(r.In.Header.Get("X-Amz-Target"), "DynamoDB") {
				variable += "_DYNAMODB"
			}
			target, _ := url.Parse(os.Getenv(variable)) // localstack/run wrote it
			r.SetURL(target)
		},
	}}}
	server.Start()
	t.Cleanup(server.Close)
}
