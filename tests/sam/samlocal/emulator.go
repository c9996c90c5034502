package samlocal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

// Emulator is one function under Lambda's runtime interface emulator.
type Emulator struct {
	address string
	stop    func()
	log     bytes.Buffer
}

// Emulate has the emulator at the path program serve bootstrap, until Stop.
func Emulate(ctx context.Context, program, bootstrap string, variables map[string]string) (*Emulator, error) {
	address, runtimeAddress, err := freeAddresses(ctx)
	if err != nil {
		return nil, err
	}
	e := &Emulator{address: address}
	ctx, cancel := context.WithCancel(ctx)
	cmd := command(ctx, program, "--runtime-interface-emulator-address", address, "--runtime-api-address", runtimeAddress, bootstrap)
	cmd.Env = Environ(variables)
	cmd.Stdout, cmd.Stderr = &e.log, &e.log
	cmd.WaitDelay = 10 * time.Second // the function ends by itself when its emulator has gone
	e.stop = func() {
		cancel()
		_ = cmd.Wait() // reports that it was killed
	}
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close() // nothing was written
			return e, nil
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return nil, fmt.Errorf("the emulator did not start: %w\n%s", err, e.Stop())
		}
	}
}

// Environ returns the whole environment of a function: its variables, and what Lambda
// would add to reach AWS. Nothing else of this process's can hide one that is missing.
func Environ(variables map[string]string) (env []string) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_EC2_METADATA_DISABLED", "AWS_ENDPOINT_URL_DYNAMODB"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

// Invoke returns the function's response to an event.
func (e *Emulator) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+e.address+"/2015-03-31/functions/function/invocations", bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// Stop ends the function, and returns its log.
func (e *Emulator) Stop() string {
	e.stop()
	return e.log.String()
}

func freeAddresses(ctx context.Context) (first, second string, _ error) {
	var config net.ListenConfig
	a, err := config.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	b, err := config.Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", errors.Join(err, a.Close())
	}
	return a.Addr().String(), b.Addr().String(), errors.Join(a.Close(), b.Close())
}
