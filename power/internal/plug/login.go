package plug

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

// basic is the login of first-generation Shellys.
type basic struct{ user, password string }

func (b basic) header(string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(b.user+":"+b.password))
}

func (basic) challenged(string) bool { return false }

// digest is the login of later ones: RFC 7616 with SHA-256. A nonce is used
// until the plug refuses it, so that a reading takes one request.
type digest struct {
	user, password       string
	realm, nonce, opaque string
	clientNonce          string
	count                int
}

func (d *digest) challenged(challenge string) bool {
	fields := map[string]string{}
	for _, match := range regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,]*))`).FindAllStringSubmatch(challenge, -1) {
		fields[strings.ToLower(match[1])] = match[2] + match[3]
	}
	d.realm, d.nonce, d.opaque, d.clientNonce, d.count = fields["realm"], fields["nonce"], fields["opaque"], rand.Text(), 0
	return d.nonce != ""
}

func (d *digest) header(path string) string {
	if d.nonce == "" {
		return ""
	}
	hash := func(parts ...string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ":"))))
	}
	d.count++
	count := fmt.Sprintf("%08x", d.count)
	response := hash(hash(d.user, d.realm, d.password), d.nonce, count, d.clientNonce, "auth", hash("GET", path))
	header := fmt.Sprintf(`Digest username=%q, realm=%q, nonce=%q, uri=%q, algorithm=SHA-256, response=%q, qop=auth, nc=%s, cnonce=%q`,
		d.user, d.realm, d.nonce, path, response, count, d.clientNonce)
	if d.opaque != "" {
		header += fmt.Sprintf(", opaque=%q", d.opaque)
	}
	return header
}
