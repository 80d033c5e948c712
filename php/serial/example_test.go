package serial_test

import (
	"fmt"
	"log"

	"github.com/onelane-go/onelane/php/serial"
)

func Example() {
	type User struct {
		ID    int      `php:"id"`
		Roles []string `php:"roles"`
	}
	data, err := serial.Marshal(User{ID: 7, Roles: []string{"admin"}})
	if err != nil {
		log.Fatal(err)
	}
	var user User
	if err := serial.Unmarshal(data, &user); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%+v\n", data, user)
	// Output:
	// a:2:{s:2:"id";i:7;s:5:"roles";a:1:{i:0;s:5:"admin";}}
	// {ID:7 Roles:[admin]}
}

// An edit leaves the rest as it was, and both names still hold one object.
func ExampleArray() {
	var vars serial.Array
	if err := serial.SessionPHP.Unmarshal([]byte(`flash|s:2:"hi";a|O:4:"Cart":0:{}b|r:2;`), &vars); err != nil {
		log.Fatal(err)
	}
	vars.Delete("flash")
	vars.Set("visits", serial.Int(1))
	data, err := serial.SessionPHP.Marshal(&vars)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", data)
	// Output: a|O:4:"Cart":0:{}b|r:1;visits|i:1;
}
