package userdb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/once/oncesql"
)

func prepareMySQL(rawURL string) (*Database, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	config, err := mysql.ParseDSN("tcp(" + parsed.Host + ")" + cmp.Or(parsed.EscapedPath(), "/") + "?" + strings.ReplaceAll(parsed.RawQuery, "/", "%2F"))
	if err != nil {
		return nil, err
	}
	if config.DBName == "" {
		return nil, errNoName
	}
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	if err := takeSSLOptions(config.Params).apply(config, parsed.Hostname()); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return overSQL(sql.OpenDB(connector), oncesql.MySQL)
}

// sslOptions are those of MySQL's own clients. The driver would send them to the server as variables.
type sslOptions struct{ mode, ca, cert, key string }

// takeSSLOptions removes them from params, in any of the spellings ssl-mode, ssl_mode and sslMode.
func takeSSLOptions(params map[string]string) sslOptions {
	var options sslOptions
	fields := map[string]*string{"sslmode": &options.mode, "sslca": &options.ca, "sslcert": &options.cert, "sslkey": &options.key}
	separators := strings.NewReplacer("-", "", "_", "")
	for name, value := range params {
		if field := fields[strings.ToLower(separators.Replace(name))]; field != nil {
			*field = value
			delete(params, name)
		}
	}
	return options
}

func (o sslOptions) apply(config *mysql.Config, host string) error {
	if o == (sslOptions{}) {
		return nil
	}
	if config.TLSConfig != "" {
		return limits.Invalid("database", "the URL may have tls or the ssl options, not both")
	}
	settings, err := o.load()
	if err != nil {
		return err
	}
	implied := "REQUIRED"
	if o.ca != "" {
		implied = "VERIFY_CA"
	}
	switch strings.ToUpper(cmp.Or(o.mode, implied)) {
	case "DISABLED":
		return nil
	case "PREFERRED":
		settings.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, true
	case "REQUIRED":
		settings.InsecureSkipVerify = true
	case "VERIFY_CA":
		if o.ca == "" { // anyone can get a certificate from a public authority
			return limits.Invalid("ssl-mode", "VERIFY_CA needs ssl-ca")
		}
		settings.InsecureSkipVerify, settings.VerifyConnection = true, signedBy(settings.RootCAs)
	case "VERIFY_IDENTITY":
		settings.ServerName = host
	default:
		return limits.Invalid("ssl-mode", "is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	config.TLS = settings
	return nil
}

// load reads the files that the options name.
func (o sslOptions) load() (*tls.Config, error) {
	settings := &tls.Config{}
	if o.ca != "" {
		authorities, err := os.ReadFile(o.ca)
		if err != nil {
			return nil, fmt.Errorf("read ssl-ca: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, limits.Invalid("ssl-ca", "holds no certificate in PEM form")
		}
	}
	if o.cert != "" || o.key != "" {
		pair, err := tls.LoadX509KeyPair(o.cert, o.key)
		if err != nil {
			return nil, fmt.Errorf("read ssl-cert and ssl-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

// signedBy checks who signed the server's certificate, whatever host it names.
func signedBy(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
