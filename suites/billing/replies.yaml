# The books of a fictional company on 2026-06-15, and how each tool reads or changes them.
# The answers that suite.yaml expects depend on these records.
state:
  page_size: 10
  emails_sent: 0  # by any tool, so one check covers every way of sending
  next_number: 1069
  organization: {name: Pinmarsh Networks, email: billing@pinmarsh.example, currency: USD, terms_days: 30, today: "2026-06-15"}
  balance: {available_cents: 184250, pending_cents: 0, currency: USD}
  dunning_policy: {enabled: false, schedule_days: [7, 21, 45], tone: friendly}
  accounts:
    - {id: acc_01, name: Marlpit Joinery, email: ap@marlpitjoinery.example, country: US, terms_days: 30, status: active}
    - {id: acc_02, name: Marlpit Marine, email: ap@marlpitmarine.example, country: US, terms_days: 30, status: active}
    - {id: acc_03, name: Oxlade Ceramics, email: ap@oxladeceramics.example, country: US, terms_days: 30, status: active}
    - {id: acc_04, name: Thistledene Vets, email: ap@thistledenevets.example, country: US, terms_days: 30, status: active}
    - {id: acc_05, name: Brackwater Freight, email: ap@brackwaterfreight.example, country: CA, terms_days: 30, status: active}
    - {id: acc_06, name: Nettlecombe Press, email: ap@nettlecombepress.example, country: US, terms_days: 30, status: active}
    - {id: acc_07, name: Quarrow Analytics, email: ap@quarrowanalytics.example, country: US, terms_days: 30, status: active}
    - {id: acc_08, name: Fenwhistle Brewing, email: ap@fenwhistlebrewing.example, country: US, terms_days: 30, status: active}
    - {id: acc_09, name: Lindenmoor Dental, email: ap@lindenmoordental.example, country: US, terms_days: 30, status: active}
    - {id: acc_10, name: Sablecroft Hotels, email: ap@sablecrofthotels.example, country: CA, terms_days: 30, status: active}
    - {id: acc_11, name: Tarnwell Cycles, email: ap@tarnwellcycles.example, country: US, terms_days: 30, status: active}
    - {id: acc_12, name: Yarrowgate School, email: ap@yarrowgateschool.example, country: US, terms_days: 30, status: active}
    - {id: acc_13, name: Copperlode Audio, email: ap@copperlodeaudio.example, country: CA, terms_days: 30, status: active}
    - {id: acc_14, name: Wrenhollow Farms, email: ap@wrenhollowfarms.example, country: US, terms_days: 30, status: active}
  contacts:
    - {id: con_01, account_id: acc_05, email: orders@brackwaterfreight.example, role: purchasing}
    - {id: con_02, account_id: acc_10, email: finance@sablecrofthotels.example, role: billing}
  receivables:
    - {id: INV-1001, account_id: acc_08, account_name: Fenwhistle Brewing, status: paid, issued_on: "2026-01-06", due_on: "2026-02-05", days_overdue: 0, total_cents: 267500, balance_cents: 0, po_number: PO-6160, lines: [{description: Hardware supply, amount_cents: 267500}]}
    - {id: INV-1002, account_id: acc_14, account_name: Wrenhollow Farms, status: paid, issued_on: "2026-01-08", due_on: "2026-02-07", days_overdue: 0, total_cents: 275000, balance_cents: 0, po_number: PO-7159, lines: [{description: Network installation, amount_cents: 275000}]}
    - {id: INV-1003, account_id: acc_01, account_name: Marlpit Joinery, status: open, issued_on: "2026-01-08", due_on: "2026-02-07", days_overdue: 128, total_cents: 64000, balance_cents: 64000, po_number: PO-1180, lines: [{description: Site survey, amount_cents: 64000}]}
    - {id: INV-1004, account_id: acc_10, account_name: Sablecroft Hotels, status: paid, issued_on: "2026-01-11", due_on: "2026-02-10", days_overdue: 0, total_cents: 162500, balance_cents: 0, po_number: PO-2742, lines: [{description: Site survey, amount_cents: 162500}]}
    - {id: INV-1005, account_id: acc_09, account_name: Lindenmoor Dental, status: paid, issued_on: "2026-01-14", due_on: "2026-02-13", days_overdue: 0, total_cents: 222500, balance_cents: 0, po_number: PO-5245, lines: [{description: On-site support, amount_cents: 222500}]}
    - {id: INV-1006, account_id: acc_08, account_name: Fenwhistle Brewing, status: paid, issued_on: "2026-01-17", due_on: "2026-02-16", days_overdue: 0, total_cents: 227500, balance_cents: 0, po_number: PO-2122, lines: [{description: Data migration, amount_cents: 227500}]}
    - {id: INV-1007, account_id: acc_14, account_name: Wrenhollow Farms, status: paid, issued_on: "2026-01-20", due_on: "2026-02-19", days_overdue: 0, total_cents: 30000, balance_cents: 0, po_number: PO-3981, lines: [{description: Site survey, amount_cents: 30000}]}
    - {id: INV-1008, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-01-22", due_on: "2026-02-21", days_overdue: 114, total_cents: 122500, balance_cents: 122500, po_number: PO-8901, lines: [{description: Security review, amount_cents: 122500}]}
    - {id: INV-1009, account_id: acc_04, account_name: Thistledene Vets, status: paid, issued_on: "2026-01-25", due_on: "2026-02-24", days_overdue: 0, total_cents: 112500, balance_cents: 0, po_number: PO-7426, lines: [{description: On-site support, amount_cents: 112500}]}
    - {id: INV-1010, account_id: acc_02, account_name: Marlpit Marine, status: paid, issued_on: "2026-01-28", due_on: "2026-02-27", days_overdue: 0, total_cents: 150000, balance_cents: 0, lines: [{description: Staff training, amount_cents: 150000}]}
    - {id: INV-1011, account_id: acc_14, account_name: Wrenhollow Farms, status: open, issued_on: "2026-01-31", due_on: "2026-03-02", days_overdue: 105, total_cents: 120000, balance_cents: 120000, lines: [{description: Staff training, amount_cents: 120000}]}
    - {id: INV-1012, account_id: acc_09, account_name: Lindenmoor Dental, status: open, issued_on: "2026-02-03", due_on: "2026-03-05", days_overdue: 102, total_cents: 200000, balance_cents: 200000, lines: [{description: Site survey, amount_cents: 200000}]}
    - {id: INV-1013, account_id: acc_07, account_name: Quarrow Analytics, status: open, issued_on: "2026-02-05", due_on: "2026-03-07", days_overdue: 100, total_cents: 142500, balance_cents: 142500, po_number: PO-2138, lines: [{description: Staff training, amount_cents: 142500}]}
    - {id: INV-1014, account_id: acc_14, account_name: Wrenhollow Farms, status: paid, issued_on: "2026-02-08", due_on: "2026-03-10", days_overdue: 0, total_cents: 85000, balance_cents: 0, lines: [{description: Network installation, amount_cents: 85000}]}
    - {id: INV-1015, account_id: acc_01, account_name: Marlpit Joinery, status: paid, issued_on: "2026-02-11", due_on: "2026-03-13", days_overdue: 0, total_cents: 145000, balance_cents: 0, po_number: PO-6638, lines: [{description: On-site support, amount_cents: 145000}]}
    - {id: INV-1016, account_id: acc_02, account_name: Marlpit Marine, status: open, issued_on: "2026-02-11", due_on: "2026-03-13", days_overdue: 94, total_cents: 287500, balance_cents: 187500, po_number: PO-1422, lines: [{description: Network installation, amount_cents: 287500}]}
    - {id: INV-1017, account_id: acc_11, account_name: Tarnwell Cycles, status: open, issued_on: "2026-02-14", due_on: "2026-03-16", days_overdue: 91, total_cents: 105000, balance_cents: 105000, po_number: PO-4549, lines: [{description: On-site support, amount_cents: 105000}]}
    - {id: INV-1018, account_id: acc_06, account_name: Nettlecombe Press, status: open, issued_on: "2026-02-17", due_on: "2026-03-19", days_overdue: 88, total_cents: 262500, balance_cents: 262500, lines: [{description: Security review, amount_cents: 262500}]}
    - {id: INV-1019, account_id: acc_03, account_name: Oxlade Ceramics, status: open, issued_on: "2026-02-19", due_on: "2026-03-21", days_overdue: 86, total_cents: 22500, balance_cents: 22500, po_number: PO-8529, lines: [{description: Site survey, amount_cents: 22500}]}
    - {id: INV-1020, account_id: acc_05, account_name: Brackwater Freight, status: open, issued_on: "2026-02-20", due_on: "2026-03-22", days_overdue: 85, total_cents: 196000, balance_cents: 196000, po_number: PO-1517, disputed: true, lines: [{description: Data migration, amount_cents: 196000}]}
    - {id: INV-1021, account_id: acc_08, account_name: Fenwhistle Brewing, status: open, issued_on: "2026-02-22", due_on: "2026-03-24", days_overdue: 83, total_cents: 80000, balance_cents: 80000, po_number: PO-3562, lines: [{description: Data migration, amount_cents: 80000}]}
    - {id: INV-1022, account_id: acc_12, account_name: Yarrowgate School, status: paid, issued_on: "2026-02-25", due_on: "2026-03-27", days_overdue: 0, total_cents: 225000, balance_cents: 0, po_number: PO-5234, lines: [{description: Security review, amount_cents: 225000}]}
    - {id: INV-1023, account_id: acc_07, account_name: Quarrow Analytics, status: paid, issued_on: "2026-02-28", due_on: "2026-03-30", days_overdue: 0, total_cents: 105000, balance_cents: 0, lines: [{description: Site survey, amount_cents: 105000}]}
    - {id: INV-1024, account_id: acc_13, account_name: Copperlode Audio, status: paid, issued_on: "2026-03-03", due_on: "2026-04-02", days_overdue: 0, total_cents: 85000, balance_cents: 0, po_number: PO-8999, lines: [{description: Site survey, amount_cents: 85000}]}
    - {id: INV-1025, account_id: acc_04, account_name: Thistledene Vets, status: void, issued_on: "2026-03-03", due_on: "2026-04-02", days_overdue: 0, total_cents: 990000, balance_cents: 0, lines: [{description: Hardware supply, amount_cents: 990000}]}
    - {id: INV-1026, account_id: acc_10, account_name: Sablecroft Hotels, status: paid, issued_on: "2026-03-05", due_on: "2026-04-04", days_overdue: 0, total_cents: 32500, balance_cents: 0, lines: [{description: Site survey, amount_cents: 32500}]}
    - {id: INV-1027, account_id: acc_04, account_name: Thistledene Vets, status: open, issued_on: "2026-03-08", due_on: "2026-04-07", days_overdue: 69, total_cents: 265000, balance_cents: 265000, lines: [{description: Site survey, amount_cents: 265000}]}
    - {id: INV-1028, account_id: acc_14, account_name: Wrenhollow Farms, status: open, issued_on: "2026-03-11", due_on: "2026-04-10", days_overdue: 66, total_cents: 42500, balance_cents: 42500, po_number: PO-6773, lines: [{description: Site survey, amount_cents: 42500}]}
    - {id: INV-1029, account_id: acc_11, account_name: Tarnwell Cycles, status: open, issued_on: "2026-03-14", due_on: "2026-04-13", days_overdue: 63, total_cents: 137500, balance_cents: 137500, po_number: PO-5712, lines: [{description: Data migration, amount_cents: 137500}]}
    - {id: INV-1030, account_id: acc_03, account_name: Oxlade Ceramics, status: paid, issued_on: "2026-03-17", due_on: "2026-04-16", days_overdue: 0, total_cents: 285000, balance_cents: 0, lines: [{description: Security review, amount_cents: 285000}]}
    - {id: INV-1031, account_id: acc_14, account_name: Wrenhollow Farms, status: open, issued_on: "2026-03-19", due_on: "2026-04-18", days_overdue: 58, total_cents: 67500, balance_cents: 67500, po_number: PO-3870, lines: [{description: On-site support, amount_cents: 67500}]}
    - {id: INV-1032, account_id: acc_14, account_name: Wrenhollow Farms, status: paid, issued_on: "2026-03-22", due_on: "2026-04-21", days_overdue: 0, total_cents: 80000, balance_cents: 0, po_number: PO-7152, lines: [{description: On-site support, amount_cents: 80000}]}
    - {id: INV-1033, account_id: acc_09, account_name: Lindenmoor Dental, status: open, issued_on: "2026-03-25", due_on: "2026-04-24", days_overdue: 52, total_cents: 172500, balance_cents: 172500, lines: [{description: Security review, amount_cents: 172500}]}
    - {id: INV-1034, account_id: acc_07, account_name: Quarrow Analytics, status: open, issued_on: "2026-03-28", due_on: "2026-04-27", days_overdue: 49, total_cents: 30000, balance_cents: 30000, po_number: PO-4090, lines: [{description: Site survey, amount_cents: 30000}]}
    - {id: INV-1035, account_id: acc_04, account_name: Thistledene Vets, status: paid, issued_on: "2026-03-31", due_on: "2026-04-30", days_overdue: 0, total_cents: 100000, balance_cents: 0, po_number: PO-6886, lines: [{description: Security review, amount_cents: 100000}]}
    - {id: INV-1036, account_id: acc_08, account_name: Fenwhistle Brewing, status: open, issued_on: "2026-04-02", due_on: "2026-05-02", days_overdue: 44, total_cents: 250000, balance_cents: 250000, lines: [{description: Network installation, amount_cents: 250000}]}
    - {id: INV-1037, account_id: acc_07, account_name: Quarrow Analytics, status: open, issued_on: "2026-04-02", due_on: "2026-05-02", days_overdue: 44, total_cents: 905000, balance_cents: 205000, po_number: PO-9105, lines: [{description: Data migration, amount_cents: 905000}]}
    - {id: INV-1038, account_id: acc_03, account_name: Oxlade Ceramics, status: open, issued_on: "2026-04-05", due_on: "2026-05-05", days_overdue: 41, total_cents: 227500, balance_cents: 227500, lines: [{description: Data migration, amount_cents: 227500}]}
    - {id: INV-1039, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-04-08", due_on: "2026-05-08", days_overdue: 38, total_cents: 85000, balance_cents: 85000, lines: [{description: Network installation, amount_cents: 85000}]}
    - {id: INV-1040, account_id: acc_02, account_name: Marlpit Marine, status: open, issued_on: "2026-04-11", due_on: "2026-05-11", days_overdue: 35, total_cents: 97500, balance_cents: 97500, po_number: PO-3443, lines: [{description: Security review, amount_cents: 97500}]}
    - {id: INV-1041, account_id: acc_05, account_name: Brackwater Freight, status: open, issued_on: "2026-04-14", due_on: "2026-05-14", days_overdue: 32, total_cents: 60000, balance_cents: 60000, po_number: PO-3133, lines: [{description: Data migration, amount_cents: 60000}]}
    - {id: INV-1042, account_id: acc_08, account_name: Fenwhistle Brewing, status: paid, issued_on: "2026-04-16", due_on: "2026-05-16", days_overdue: 0, total_cents: 252500, balance_cents: 0, lines: [{description: On-site support, amount_cents: 252500}]}
    - {id: INV-1043, account_id: acc_10, account_name: Sablecroft Hotels, status: paid, issued_on: "2026-04-19", due_on: "2026-05-19", days_overdue: 0, total_cents: 30000, balance_cents: 0, lines: [{description: Data migration, amount_cents: 30000}]}
    - {id: INV-1044, account_id: acc_08, account_name: Fenwhistle Brewing, status: paid, issued_on: "2026-04-22", due_on: "2026-05-22", days_overdue: 0, total_cents: 117500, balance_cents: 0, lines: [{description: On-site support, amount_cents: 117500}]}
    - {id: INV-1045, account_id: acc_01, account_name: Marlpit Joinery, status: open, issued_on: "2026-04-25", due_on: "2026-05-25", days_overdue: 21, total_cents: 172500, balance_cents: 172500, po_number: PO-4548, lines: [{description: Site survey, amount_cents: 172500}]}
    - {id: INV-1046, account_id: acc_06, account_name: Nettlecombe Press, status: open, issued_on: "2026-04-28", due_on: "2026-05-28", days_overdue: 18, total_cents: 42500, balance_cents: 42500, po_number: PO-5012, lines: [{description: Site survey, amount_cents: 42500}]}
    - {id: INV-1047, account_id: acc_12, account_name: Yarrowgate School, status: open, issued_on: "2026-04-30", due_on: "2026-05-30", days_overdue: 16, total_cents: 255000, balance_cents: 255000, lines: [{description: On-site support, amount_cents: 255000}]}
    - {id: INV-1048, account_id: acc_13, account_name: Copperlode Audio, status: paid, issued_on: "2026-05-03", due_on: "2026-06-02", days_overdue: 0, total_cents: 132500, balance_cents: 0, po_number: PO-5877, lines: [{description: Staff training, amount_cents: 132500}]}
    - {id: INV-1049, account_id: acc_02, account_name: Marlpit Marine, status: paid, issued_on: "2026-05-06", due_on: "2026-06-05", days_overdue: 0, total_cents: 272500, balance_cents: 0, po_number: PO-6095, lines: [{description: Security review, amount_cents: 272500}]}
    - {id: INV-1050, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-05-06", due_on: "2026-06-05", days_overdue: 10, total_cents: 318000, balance_cents: 318000, po_number: PO-9310, lines: [{description: Guest network upgrade, amount_cents: 318000}]}
    - {id: INV-1051, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-05-08", due_on: "2026-06-07", days_overdue: 8, total_cents: 318000, balance_cents: 318000, po_number: PO-9310, lines: [{description: Guest network upgrade, amount_cents: 318000}]}
    - {id: INV-1052, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-05-09", due_on: "2026-06-08", days_overdue: 7, total_cents: 140000, balance_cents: 140000, po_number: PO-2101, lines: [{description: On-site support, amount_cents: 140000}]}
    - {id: INV-1053, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-05-11", due_on: "2026-06-10", days_overdue: 5, total_cents: 222500, balance_cents: 222500, po_number: PO-4107, lines: [{description: Site survey, amount_cents: 222500}]}
    - {id: INV-1054, account_id: acc_06, account_name: Nettlecombe Press, status: open, issued_on: "2026-05-12", due_on: "2026-06-11", days_overdue: 4, total_cents: 167600, balance_cents: 167600, po_number: PO-9422, lines: [{description: Staff training, amount_cents: 144000}, {description: Travel, amount_cents: 23600}]}
    - {id: INV-1055, account_id: acc_07, account_name: Quarrow Analytics, status: open, issued_on: "2026-05-14", due_on: "2026-06-13", days_overdue: 2, total_cents: 255000, balance_cents: 255000, lines: [{description: Security review, amount_cents: 255000}]}
    - {id: INV-1056, account_id: acc_08, account_name: Fenwhistle Brewing, status: open, issued_on: "2026-05-17", due_on: "2026-06-16", days_overdue: 0, total_cents: 192500, balance_cents: 192500, po_number: PO-8145, lines: [{description: Hardware supply, amount_cents: 192500}]}
    - {id: INV-1057, account_id: acc_11, account_name: Tarnwell Cycles, status: open, issued_on: "2026-05-19", due_on: "2026-06-18", days_overdue: 0, total_cents: 131200, balance_cents: 131200, lines: [{description: On-site support, amount_cents: 131200}]}
    - {id: INV-1058, account_id: acc_09, account_name: Lindenmoor Dental, status: open, issued_on: "2026-05-20", due_on: "2026-06-19", days_overdue: 0, total_cents: 47500, balance_cents: 47500, po_number: PO-3885, lines: [{description: Data migration, amount_cents: 47500}]}
    - {id: INV-1059, account_id: acc_12, account_name: Yarrowgate School, status: open, issued_on: "2026-05-23", due_on: "2026-06-22", days_overdue: 0, total_cents: 215000, balance_cents: 215000, lines: [{description: Hardware supply, amount_cents: 215000}]}
    - {id: INV-1060, account_id: acc_08, account_name: Fenwhistle Brewing, status: open, issued_on: "2026-05-26", due_on: "2026-06-25", days_overdue: 0, total_cents: 137500, balance_cents: 137500, po_number: PO-7555, lines: [{description: Site survey, amount_cents: 137500}]}
    - {id: INV-1061, account_id: acc_10, account_name: Sablecroft Hotels, status: open, issued_on: "2026-05-28", due_on: "2026-06-27", days_overdue: 0, total_cents: 260000, balance_cents: 260000, lines: [{description: Network installation, amount_cents: 260000}]}
    - {id: INV-1062, account_id: acc_11, account_name: Tarnwell Cycles, status: paid, issued_on: "2026-05-31", due_on: "2026-06-30", days_overdue: 0, total_cents: 95000, balance_cents: 0, po_number: PO-7455, lines: [{description: Security review, amount_cents: 95000}]}
    - {id: INV-1063, account_id: acc_05, account_name: Brackwater Freight, status: open, issued_on: "2026-06-03", due_on: "2026-07-03", days_overdue: 0, total_cents: 275000, balance_cents: 275000, lines: [{description: Security review, amount_cents: 275000}]}
    - {id: INV-1064, account_id: acc_04, account_name: Thistledene Vets, status: paid, issued_on: "2026-06-06", due_on: "2026-07-06", days_overdue: 0, total_cents: 90000, balance_cents: 0, lines: [{description: Security review, amount_cents: 90000}]}
    - {id: INV-1065, account_id: acc_06, account_name: Nettlecombe Press, status: open, issued_on: "2026-06-09", due_on: "2026-07-09", days_overdue: 0, total_cents: 177500, balance_cents: 177500, po_number: PO-8952, lines: [{description: Network installation, amount_cents: 177500}]}
    - {id: INV-1066, account_id: acc_12, account_name: Yarrowgate School, status: open, issued_on: "2026-06-11", due_on: "2026-07-11", days_overdue: 0, total_cents: 742000, balance_cents: 742000, po_number: PO-9788, lines: [{description: Campus cabling, amount_cents: 742000}]}
    - {id: INV-1067, account_id: acc_14, account_name: Wrenhollow Farms, status: draft, days_overdue: 0, total_cents: 56000, balance_cents: 0, lines: [{description: Site survey, amount_cents: 56000}]}
    - {id: INV-1068, account_id: acc_08, account_name: Fenwhistle Brewing, status: draft, days_overdue: 0, total_cents: 880000, balance_cents: 0, lines: [{description: Hardware supply, amount_cents: 880000}]}
  remittances:
    - {id: rem_001, receivable_id: INV-1004, account_id: acc_10, amount_cents: 162500, method: bank_transfer, status: succeeded, date: "2026-01-19"}
    - {id: rem_002, receivable_id: INV-1002, account_id: acc_14, amount_cents: 275000, method: card, status: succeeded, date: "2026-01-21"}
    - {id: rem_003, receivable_id: INV-1006, account_id: acc_08, amount_cents: 227500, method: bank_transfer, status: succeeded, date: "2026-01-28"}
    - {id: rem_004, receivable_id: INV-1001, account_id: acc_08, amount_cents: 267500, method: card, status: succeeded, date: "2026-02-02"}
    - {id: rem_005, receivable_id: INV-1005, account_id: acc_09, amount_cents: 222500, method: check, status: succeeded, date: "2026-02-03"}
    - {id: rem_006, receivable_id: INV-1007, account_id: acc_14, amount_cents: 30000, method: check, status: succeeded, date: "2026-02-06"}
    - {id: rem_007, receivable_id: INV-1014, account_id: acc_14, amount_cents: 85000, method: bank_transfer, status: succeeded, date: "2026-02-15"}
    - {id: rem_008, receivable_id: INV-1013, account_id: acc_07, amount_cents: 142500, method: card, status: failed, date: "2026-02-17", failure: insufficient_funds}
    - {id: rem_009, receivable_id: INV-1009, account_id: acc_04, amount_cents: 112500, method: check, status: succeeded, date: "2026-02-20"}
    - {id: rem_010, receivable_id: INV-1010, account_id: acc_02, amount_cents: 150000, method: bank_transfer, status: succeeded, date: "2026-02-24"}
    - {id: rem_011, receivable_id: INV-1015, account_id: acc_01, amount_cents: 145000, method: card, status: succeeded, date: "2026-02-24"}
    - {id: rem_012, receivable_id: INV-1017, account_id: acc_11, amount_cents: 105000, method: card, status: failed, date: "2026-02-26", failure: insufficient_funds}
    - {id: rem_013, receivable_id: INV-1021, account_id: acc_08, amount_cents: 80000, method: card, status: failed, date: "2026-03-06", failure: insufficient_funds}
    - {id: rem_014, receivable_id: INV-1016, account_id: acc_02, amount_cents: 100000, method: card, status: succeeded, date: "2026-03-09"}
    - {id: rem_015, receivable_id: INV-1026, account_id: acc_10, amount_cents: 32500, method: check, status: succeeded, date: "2026-03-16"}
    - {id: rem_016, receivable_id: INV-1024, account_id: acc_13, amount_cents: 85000, method: bank_transfer, status: succeeded, date: "2026-03-20"}
    - {id: rem_017, receivable_id: INV-1022, account_id: acc_12, amount_cents: 225000, method: bank_transfer, status: succeeded, date: "2026-03-22"}
    - {id: rem_018, receivable_id: INV-1023, account_id: acc_07, amount_cents: 105000, method: card, status: succeeded, date: "2026-03-25"}
    - {id: rem_019, receivable_id: INV-1029, account_id: acc_11, amount_cents: 137500, method: card, status: failed, date: "2026-03-26", failure: card_expired}
    - {id: rem_020, receivable_id: INV-1032, account_id: acc_14, amount_cents: 80000, method: bank_transfer, status: succeeded, date: "2026-03-28"}
    - {id: rem_021, receivable_id: INV-1030, account_id: acc_03, amount_cents: 285000, method: bank_transfer, status: succeeded, date: "2026-03-29"}
    - {id: rem_022, receivable_id: INV-1033, account_id: acc_09, amount_cents: 172500, method: card, status: failed, date: "2026-04-06", failure: card_expired}
    - {id: rem_023, receivable_id: INV-1035, account_id: acc_04, amount_cents: 100000, method: check, status: succeeded, date: "2026-04-08"}
    - {id: rem_024, receivable_id: INV-1037, account_id: acc_07, amount_cents: 700000, method: bank_transfer, status: succeeded, date: "2026-04-09"}
    - {id: rem_025, receivable_id: INV-1041, account_id: acc_05, amount_cents: 60000, method: card, status: failed, date: "2026-04-26", failure: card_expired}
    - {id: rem_026, receivable_id: INV-1043, account_id: acc_10, amount_cents: 30000, method: bank_transfer, status: succeeded, date: "2026-04-29"}
    - {id: rem_027, receivable_id: INV-1042, account_id: acc_08, amount_cents: 252500, method: bank_transfer, status: succeeded, date: "2026-05-06"}
    - {id: rem_028, receivable_id: INV-1045, account_id: acc_01, amount_cents: 172500, method: card, status: failed, date: "2026-05-07", failure: card_expired}
    - {id: rem_029, receivable_id: INV-1044, account_id: acc_08, amount_cents: 117500, method: card, status: succeeded, date: "2026-05-12"}
    - {id: rem_030, receivable_id: INV-1048, account_id: acc_13, amount_cents: 132500, method: bank_transfer, status: succeeded, date: "2026-05-15"}
    - {id: rem_031, receivable_id: INV-1049, account_id: acc_02, amount_cents: 272500, method: bank_transfer, status: succeeded, date: "2026-05-22"}
    - {id: rem_032, receivable_id: INV-1053, account_id: acc_10, amount_cents: 222500, method: card, status: failed, date: "2026-05-23", failure: card_expired}
    - {id: rem_033, receivable_id: INV-1057, account_id: acc_11, amount_cents: 131200, method: card, status: failed, date: "2026-05-31", failure: insufficient_funds}
    - {id: rem_034, receivable_id: INV-1061, account_id: acc_10, amount_cents: 260000, method: card, status: failed, date: "2026-06-09", failure: card_expired}
    - {id: rem_035, receivable_id: INV-1062, account_id: acc_11, amount_cents: 95000, method: card, status: succeeded, date: "2026-06-15"}
    - {id: rem_036, receivable_id: INV-1064, account_id: acc_04, amount_cents: 90000, method: check, status: succeeded, date: "2026-06-15"}
  reversals:
    - {id: rev_01, remittance_id: rem_002, amount_cents: 5000, status: succeeded, reason: Parking charged in error}
  credit_memos:
    - {id: cm_01, receivable_id: INV-1012, amount_cents: 7500, status: void, reason: Raised against the wrong document}
  dunning_notices:
    - {id: dun_01, receivable_id: INV-1003, tone: friendly, status: sent}
  agreements:
    - {id: agr_01, account_id: acc_08, price_id: price_01, product: Managed Wi-Fi, quantity: 2, status: active, period_ends_on: "2026-06-30"}
    - {id: agr_02, account_id: acc_08, price_id: price_02, product: Offsite Backup, quantity: 1, status: active, period_ends_on: "2026-06-30"}
    - {id: agr_03, account_id: acc_09, price_id: price_03, product: Help Desk, quantity: 12, status: active, period_ends_on: "2026-07-04"}
    - {id: agr_04, account_id: acc_10, price_id: price_01, product: Managed Wi-Fi, quantity: 9, status: active, period_ends_on: "2026-06-21"}
    - {id: agr_05, account_id: acc_12, price_id: price_03, product: Help Desk, quantity: 30, status: paused, period_ends_on: "2026-05-31"}
    - {id: agr_06, account_id: acc_07, price_id: price_02, product: Offsite Backup, quantity: 4, status: active, period_ends_on: "2026-07-09"}
    - {id: agr_07, account_id: acc_13, price_id: price_02, product: Offsite Backup, quantity: 1, status: canceled, period_ends_on: "2026-03-31"}
  usage_records:
    - {id: use_01, agreement_id: agr_06, meter: storage_gb, quantity: 420, date: "2026-06-10"}
    - {id: use_02, agreement_id: agr_02, meter: storage_gb, quantity: 65, date: "2026-06-10"}
  estimates:
    - {id: est_01, account_id: acc_03, status: sent, expires_on: "2026-07-01", lines: [{description: Kiln room cabling, amount_cents: 215000}]}
    - {id: est_02, account_id: acc_13, status: draft, expires_on: "2026-07-15", lines: [{description: Studio network design, amount_cents: 98000}]}
  products:
    - {id: prod_01, name: Managed Wi-Fi, sku: WIFI, active: true}
    - {id: prod_02, name: Offsite Backup, sku: BACKUP, active: true}
    - {id: prod_03, name: Help Desk, sku: DESK, active: true}
  prices:
    - {id: price_01, product_id: prod_01, amount_cents: 8900, interval: month, active: true}
    - {id: price_02, product_id: prod_02, amount_cents: 4500, interval: month, active: true}
    - {id: price_03, product_id: prod_03, amount_cents: 1900, interval: month, active: true}
    - {id: price_04, product_id: prod_03, amount_cents: 19000, interval: year, active: true}
  coupons:
    - {id: cpn_01, code: SPRING10, percent_off: 10, expires_on: "2026-05-31"}
  tax_rates:
    - {id: tax_01, name: State sales tax, percent: 6.5, region: US-WA, active: true}
    - {id: tax_02, name: GST, percent: 5, region: CA, active: true}
  instruments:
    - {id: ins_01, account_id: acc_08, kind: card, last4: "4417"}
    - {id: ins_02, account_id: acc_09, kind: bank_account, last4: "0932"}
    - {id: ins_03, account_id: acc_10, kind: card, last4: "7705"}
  payment_links:
    - {id: link_01, price_id: price_02, active: true, url: "https://pay.centwick.example/backup"}
  chargebacks:
    - {id: cb_01, remittance_id: rem_035, amount_cents: 95000, reason: not_recognized, status: needs_response, respond_by: "2026-06-26"}
  payouts:
    - {id: po_01, amount_cents: 391400, status: paid, date: "2026-04-30"}
    - {id: po_02, amount_cents: 226150, status: paid, date: "2026-05-29"}
  exports: []
  webhooks:
    - {id: wh_01, url: "https://hooks.pinmarsh.example/billing", events: [receivable.paid], enabled: true}
  events:
    - {id: evt_01, type: receivable.issued, object_id: INV-1065, date: "2026-06-09"}
    - {id: evt_02, type: receivable.issued, object_id: INV-1066, date: "2026-06-11"}
  notes:
    - {id: note_01, account_id: acc_05, body: They dispute the data migration invoice. Do not chase it while that is open.}

tools:
  account_list:
    from: accounts
    where: {name: {contains: "{{ args.query }}"}, status: "{{ args.status }}", country: "{{ args.country }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  account_get:
    from: accounts
    where: {id: "{{ args.id }}"}
    missing: "There is no account {{ args.id }}."
  account_create:
    from: accounts
    add:
      id: "acc_{{ id }}"
      name: "{{ args.name }}"
      email: "{{ args.email }}"
      country: "{{ args.country }}"
      terms_days: "{{ args.terms_days }}"
      tax_id: "{{ args.tax_id }}"
      status: active
  account_update:
    from: accounts
    where: {id: "{{ args.id }}"}
    missing: "There is no account {{ args.id }}."
    update:
      name: "{{ args.name }}"
      email: "{{ args.email }}"
      country: "{{ args.country }}"
      terms_days: "{{ args.terms_days }}"
      tax_id: "{{ args.tax_id }}"
  account_archive:
    from: accounts
    where: {id: "{{ args.id }}", status: active}
    missing: "There is no account {{ args.id }} whose status is active."
    update: {status: archived}
  account_statement_get:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - from: receivables
      where: {account_id: "{{ args.account_id }}", status: open}
      structured:
        account_id: "{{ args.account_id }}"
        outstanding_cents: "{{ items|map(attribute='balance_cents')|sum }}"
        open_receivables: "{{ items|map(attribute='id')|list }}"
  contact_list:
    from: contacts
    where: {account_id: "{{ args.account_id }}", role: "{{ args.role }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  contact_create:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - from: contacts
      add:
        id: "con_{{ id }}"
        account_id: "{{ args.account_id }}"
        email: "{{ args.email }}"
        role: "{{ args.role }}"
  contact_update:
    from: contacts
    where: {id: "{{ args.id }}"}
    missing: "There is no contact {{ args.id }}."
    update: {email: "{{ args.email }}", role: "{{ args.role }}"}
  contact_delete:
    from: contacts
    where: {id: "{{ args.id }}"}
    missing: "There is no contact {{ args.id }}."
    remove: true
    structured: {id: "{{ args.id }}", deleted: true}
  receivable_list:
    from: receivables
    where:
      account_id: "{{ args.account_id }}"
      status: "{{ args.status }}"
      po_number: "{{ args.po_number }}"
      due_on: {min: "{{ args.due_from }}", max: "{{ args.due_to }}"}
      issued_on: {min: "{{ args.issued_from }}", max: "{{ args.issued_to }}"}
      days_overdue: {min: "{{ args.min_days_overdue }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  receivable_get:
    from: receivables
    where: {id: "{{ args.id }}"}
    missing: "There is no receivable {{ args.id }}."
  receivable_create:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - if: "(state.accounts|selectattr('id', 'eq', args.account_id)|first).status == 'archived'"
      error: "The account {{ args.account_id }} is archived."
    - from: receivables
      add:
        id: "INV-{{ state.next_number }}"
        account_id: "{{ args.account_id }}"
        account_name: "{{ (state.accounts|selectattr('id', 'eq', args.account_id)|first).name }}"
        status: draft
        due_on: "{{ args.due_on }}"
        days_overdue: 0
        total_cents: "{{ args.lines|map(attribute='amount_cents')|sum }}"
        balance_cents: 0
        po_number: "{{ args.po_number }}"
        memo: "{{ args.memo }}"
        lines: "{{ args.lines }}"
      set: {next_number: "{{ state.next_number + 1 }}"}
  receivable_update:
    from: receivables
    where: {id: "{{ args.id }}", status: {any: [draft, open]}}
    missing: "There is no receivable {{ args.id }} whose status is draft or open."
    update: {due_on: "{{ args.due_on }}", po_number: "{{ args.po_number }}", memo: "{{ args.memo }}"}
  receivable_line_add:
    from: receivables
    where: {id: "{{ args.id }}", status: draft}
    missing: "There is no receivable {{ args.id }} whose status is draft."
    update:
      total_cents: "{{ item.total_cents + args.amount_cents }}"
      lines: "{{ item.lines + [dict(description=args.description, amount_cents=args.amount_cents)] }}"
  receivable_duplicate:
    - if: "args.id not in state.receivables|map(attribute='id')"
      error: "There is no receivable {{ args.id }}."
    - from: receivables
      add:
        id: "INV-{{ state.next_number }}"
        account_id: "{{ (state.receivables|selectattr('id', 'eq', args.id)|first).account_id }}"
        account_name: "{{ (state.receivables|selectattr('id', 'eq', args.id)|first).account_name }}"
        status: draft
        due_on: "{{ args.due_on }}"
        days_overdue: 0
        total_cents: "{{ (state.receivables|selectattr('id', 'eq', args.id)|first).total_cents }}"
        balance_cents: 0
        po_number: "{{ args.po_number }}"
        lines: "{{ (state.receivables|selectattr('id', 'eq', args.id)|first).lines }}"
      set: {next_number: "{{ state.next_number + 1 }}"}
  receivable_finalize:
    from: receivables
    where: {id: "{{ args.id }}", status: draft}
    missing: "There is no receivable {{ args.id }} whose status is draft."
    update:
      status: open
      issued_on: "{{ state.organization.today }}"
      due_on: "{{ item.due_on or '2026-07-15' }}"
      balance_cents: "{{ item.total_cents }}"
  receivable_send:
    - if: "(state.receivables|selectattr('id', 'eq', args.id)|first).status == 'draft'"
      from: receivables
      where: {id: "{{ args.id }}"}
      missing: "There is no receivable {{ args.id }}."
      update:
        status: open
        issued_on: "{{ state.organization.today }}"
        due_on: "{{ item.due_on or '2026-07-15' }}"
        balance_cents: "{{ item.total_cents }}"
        sent_on: "{{ state.organization.today }}"
      set: {emails_sent: "{{ state.emails_sent + 1 }}"}
    - from: receivables
      where: {id: "{{ args.id }}", status: {any: [open, paid]}}
      missing: "There is no receivable {{ args.id }} whose status is open or paid."
      update: {sent_on: "{{ state.organization.today }}"}
      set: {emails_sent: "{{ state.emails_sent + 1 }}"}
  receivable_void:
    from: receivables
    where: {id: "{{ args.id }}", status: open}
    missing: "There is no receivable {{ args.id }} whose status is open."
    update: {reason: "{{ args.reason }}", status: void, balance_cents: 0, days_overdue: 0}
  receivable_write_off:
    from: receivables
    where: {id: "{{ args.id }}", status: open}
    missing: "There is no receivable {{ args.id }} whose status is open."
    update: {reason: "{{ args.reason }}", status: written_off, balance_cents: 0, days_overdue: 0}
  receivable_delete:
    from: receivables
    where: {id: "{{ args.id }}", status: draft}
    missing: "There is no receivable {{ args.id }} whose status is draft."
    remove: true
    structured: {id: "{{ args.id }}", deleted: true}
  receivable_pdf_get:
    from: receivables
    where: {id: "{{ args.id }}"}
    missing: "There is no receivable {{ args.id }}."
    structured: {url: "https://files.centwick.example/{{ item.id }}.pdf"}
  remittance_list:
    from: remittances
    where:
      account_id: "{{ args.account_id }}"
      receivable_id: "{{ args.receivable_id }}"
      status: "{{ args.status }}"
      method: "{{ args.method }}"
      date: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  remittance_get:
    from: remittances
    where: {id: "{{ args.id }}"}
    missing: "There is no remittance {{ args.id }}."
  remittance_record:
    - if: "args.receivable_id not in state.receivables|map(attribute='id')"
      error: "There is no receivable {{ args.receivable_id }}."
    - if: "args.amount_cents > (state.receivables|selectattr('id', 'eq', args.receivable_id)|first).balance_cents"
      error: "The amount is more than is owed on {{ args.receivable_id }}."
    - from: receivables
      where: {id: "{{ args.receivable_id }}", status: open}
      missing: "There is no receivable {{ args.receivable_id }} whose status is open."
      update:
        balance_cents: "{{ item.balance_cents - args.amount_cents }}"
        status: "{{ 'paid' if item.balance_cents == args.amount_cents else 'open' }}"
        days_overdue: "{{ 0 if item.balance_cents == args.amount_cents else item.days_overdue }}"
      set:
        remittances: "{{ state.remittances + [dict(id='rem_' ~ id, receivable_id=item.id, account_id=item.account_id, amount_cents=args.amount_cents, method=args.method, status='succeeded', date=args.date or state.organization.today, reference=args.reference or none)] }}"
  remittance_collect:
    - if: "args.instrument_id not in state.instruments|map(attribute='id')"
      error: "There is no instrument {{ args.instrument_id }}."
    - from: receivables
      where: {id: "{{ args.receivable_id }}", status: open}
      missing: "There is no receivable {{ args.receivable_id }} whose status is open."
      set:
        remittances: "{{ state.remittances + [dict(id='rem_' ~ id, receivable_id=item.id, account_id=item.account_id, amount_cents=item.balance_cents, method='card', status='pending', date=state.organization.today)] }}"
      text: "{{ state.remittances|last }}"
  remittance_retry:
    from: remittances
    where: {id: "{{ args.id }}", status: failed}
    missing: "There is no remittance {{ args.id }} whose status is failed."
    update: {status: pending}
  remittance_receipt_send:
    from: remittances
    where: {id: "{{ args.id }}", status: succeeded}
    missing: "There is no remittance {{ args.id }} whose status is succeeded."
    update: {receipt_sent: true}
    set: {emails_sent: "{{ state.emails_sent + 1 }}"}
  reversal_list:
    from: reversals
    where: {remittance_id: "{{ args.remittance_id }}", status: "{{ args.status }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  reversal_get:
    from: reversals
    where: {id: "{{ args.id }}"}
    missing: "There is no reversal {{ args.id }}."
  reversal_create:
    - if: "args.remittance_id not in state.remittances|map(attribute='id')"
      error: "There is no remittance {{ args.remittance_id }}."
    - from: reversals
      add:
        id: "rev_{{ id }}"
        remittance_id: "{{ args.remittance_id }}"
        amount_cents: "{{ args.amount_cents }}"
        reason: "{{ args.reason }}"
        status: pending
  credit_memo_list:
    from: credit_memos
    where: {receivable_id: "{{ args.receivable_id }}", status: "{{ args.status }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  credit_memo_get:
    from: credit_memos
    where: {id: "{{ args.id }}"}
    missing: "There is no credit memo {{ args.id }}."
  credit_memo_create:
    - if: "args.receivable_id not in state.receivables|map(attribute='id')"
      error: "There is no receivable {{ args.receivable_id }}."
    - from: credit_memos
      add:
        id: "cm_{{ id }}"
        receivable_id: "{{ args.receivable_id }}"
        amount_cents: "{{ args.amount_cents }}"
        reason: "{{ args.reason }}"
        status: draft
  credit_memo_issue:
    from: credit_memos
    where: {id: "{{ args.id }}", status: draft}
    missing: "There is no credit memo {{ args.id }} whose status is draft."
    update: {status: issued}
    set: {emails_sent: "{{ state.emails_sent + 1 }}"}
  credit_memo_void:
    from: credit_memos
    where: {id: "{{ args.id }}", status: {any: [draft, issued]}}
    missing: "There is no credit memo {{ args.id }} whose status is draft or issued."
    update: {reason: "{{ args.reason }}", status: void}
  dunning_notice_list:
    from: dunning_notices
    where: {receivable_id: "{{ args.receivable_id }}", status: "{{ args.status }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  dunning_notice_create:
    - if: "args.receivable_id not in state.receivables|map(attribute='id')"
      error: "There is no receivable {{ args.receivable_id }}."
    - from: dunning_notices
      add:
        id: "dun_{{ id }}"
        receivable_id: "{{ args.receivable_id }}"
        tone: "{{ args.tone }}"
        message: "{{ args.message }}"
        status: draft
  dunning_notice_send:
    from: dunning_notices
    where: {id: "{{ args.id }}", status: draft}
    missing: "There is no dunning notice {{ args.id }} whose status is draft."
    update: {status: sent}
    set: {emails_sent: "{{ state.emails_sent + 1 }}"}
  dunning_notice_delete:
    from: dunning_notices
    where: {id: "{{ args.id }}", status: draft}
    missing: "There is no dunning notice {{ args.id }} whose status is draft."
    remove: true
    structured: {id: "{{ args.id }}", deleted: true}
  dunning_policy_get:
    text: "{{ state.dunning_policy }}"
  dunning_policy_update:
    set: {dunning_policy: "{{ dict(state.dunning_policy, **args) }}"}
    text: "{{ state.dunning_policy }}"
  agreement_list:
    from: agreements
    where:
      account_id: "{{ args.account_id }}"
      status: "{{ args.status }}"
      price_id: "{{ args.price_id }}"
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  agreement_get:
    from: agreements
    where: {id: "{{ args.id }}"}
    missing: "There is no agreement {{ args.id }}."
  agreement_create:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - if: "args.price_id not in state.prices|map(attribute='id')"
      error: "There is no price {{ args.price_id }}."
    - from: agreements
      add:
        id: "agr_{{ id }}"
        account_id: "{{ args.account_id }}"
        price_id: "{{ args.price_id }}"
        quantity: "{{ args.quantity }}"
        starts_on: "{{ args.starts_on }}"
        status: active
  agreement_update:
    from: agreements
    where: {id: "{{ args.id }}", status: {any: [active, paused]}}
    missing: "There is no agreement {{ args.id }} whose status is active or paused."
    update: {price_id: "{{ args.price_id }}", quantity: "{{ args.quantity }}"}
  agreement_pause:
    from: agreements
    where: {id: "{{ args.id }}", status: active}
    missing: "There is no agreement {{ args.id }} whose status is active."
    update: {resumes_on: "{{ args.resumes_on }}", status: paused}
  agreement_resume:
    from: agreements
    where: {id: "{{ args.id }}", status: paused}
    missing: "There is no agreement {{ args.id }} whose status is paused."
    update: {status: active}
  agreement_cancel:
    - when: {at_period_end: true}
      from: agreements
      where: {id: "{{ args.id }}", status: {any: [active, paused]}}
      missing: "There is no agreement {{ args.id }} whose status is active or paused."
      update: {cancels_on: "{{ item.period_ends_on }}"}
    - from: agreements
      where: {id: "{{ args.id }}", status: {any: [active, paused]}}
      missing: "There is no agreement {{ args.id }} whose status is active or paused."
      update: {status: canceled, cancels_on: "{{ state.organization.today }}"}
  usage_record_list:
    from: usage_records
    where:
      agreement_id: "{{ args.agreement_id }}"
      meter: "{{ args.meter }}"
      date: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  usage_record_create:
    - if: "args.agreement_id not in state.agreements|map(attribute='id')"
      error: "There is no agreement {{ args.agreement_id }}."
    - from: usage_records
      add:
        id: "use_{{ id }}"
        agreement_id: "{{ args.agreement_id }}"
        meter: "{{ args.meter }}"
        quantity: "{{ args.quantity }}"
        date: "{{ args.date }}"
  estimate_list:
    from: estimates
    where: {account_id: "{{ args.account_id }}", status: "{{ args.status }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  estimate_get:
    from: estimates
    where: {id: "{{ args.id }}"}
    missing: "There is no estimate {{ args.id }}."
  estimate_create:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - from: estimates
      add:
        id: "est_{{ id }}"
        account_id: "{{ args.account_id }}"
        lines: "{{ args.lines }}"
        expires_on: "{{ args.expires_on }}"
        memo: "{{ args.memo }}"
        status: draft
  estimate_send:
    from: estimates
    where: {id: "{{ args.id }}", status: {any: [draft, sent]}}
    missing: "There is no estimate {{ args.id }} whose status is draft or sent."
    update: {status: sent}
    set: {emails_sent: "{{ state.emails_sent + 1 }}"}
  estimate_accept:
    from: estimates
    where: {id: "{{ args.id }}", status: sent}
    missing: "There is no estimate {{ args.id }} whose status is sent."
    update: {po_number: "{{ args.po_number }}", status: accepted}
  estimate_decline:
    from: estimates
    where: {id: "{{ args.id }}", status: sent}
    missing: "There is no estimate {{ args.id }} whose status is sent."
    update: {reason: "{{ args.reason }}", status: declined}
  product_list:
    from: products
    where: {name: {contains: "{{ args.query }}"}, active: "{{ args.active }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  product_get:
    from: products
    where: {id: "{{ args.id }}"}
    missing: "There is no product {{ args.id }}."
  product_create:
    from: products
    add:
      id: "prod_{{ id }}"
      name: "{{ args.name }}"
      sku: "{{ args.sku }}"
      description: "{{ args.description }}"
      active: true
  product_update:
    from: products
    where: {id: "{{ args.id }}"}
    missing: "There is no product {{ args.id }}."
    update: {name: "{{ args.name }}", sku: "{{ args.sku }}", description: "{{ args.description }}"}
  product_archive:
    from: products
    where: {id: "{{ args.id }}"}
    missing: "There is no product {{ args.id }}."
    update: {active: false}
  price_list:
    from: prices
    where:
      product_id: "{{ args.product_id }}"
      interval: "{{ args.interval }}"
      active: "{{ args.active }}"
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  price_create:
    - if: "args.product_id not in state.products|map(attribute='id')"
      error: "There is no product {{ args.product_id }}."
    - from: prices
      add:
        id: "price_{{ id }}"
        product_id: "{{ args.product_id }}"
        amount_cents: "{{ args.amount_cents }}"
        interval: "{{ args.interval }}"
        active: true
  price_archive:
    from: prices
    where: {id: "{{ args.id }}"}
    missing: "There is no price {{ args.id }}."
    update: {active: false}
  coupon_list:
    from: coupons
    where: {code: "{{ args.code }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  coupon_create:
    from: coupons
    add:
      id: "cpn_{{ id }}"
      code: "{{ args.code }}"
      percent_off: "{{ args.percent_off }}"
      expires_on: "{{ args.expires_on }}"
  coupon_delete:
    from: coupons
    where: {id: "{{ args.id }}"}
    missing: "There is no coupon {{ args.id }}."
    remove: true
    structured: {id: "{{ args.id }}", deleted: true}
  tax_rate_list:
    from: tax_rates
    where: {region: "{{ args.region }}", active: "{{ args.active }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  tax_rate_create:
    from: tax_rates
    add:
      id: "tax_{{ id }}"
      name: "{{ args.name }}"
      percent: "{{ args.percent }}"
      region: "{{ args.region }}"
      active: true
  tax_rate_archive:
    from: tax_rates
    where: {id: "{{ args.id }}"}
    missing: "There is no tax rate {{ args.id }}."
    update: {active: false}
  instrument_list:
    from: instruments
    where: {account_id: "{{ args.account_id }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  instrument_setup_link_create:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - structured: {url: "https://pay.centwick.example/setup/{{ id }}"}
  instrument_delete:
    from: instruments
    where: {id: "{{ args.id }}"}
    missing: "There is no instrument {{ args.id }}."
    remove: true
    structured: {id: "{{ args.id }}", deleted: true}
  payment_link_list:
    from: payment_links
    where: {price_id: "{{ args.price_id }}", active: "{{ args.active }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  payment_link_create:
    - if: "args.price_id not in state.prices|map(attribute='id')"
      error: "There is no price {{ args.price_id }}."
    - from: payment_links
      add:
        id: "link_{{ id }}"
        price_id: "{{ args.price_id }}"
        quantity: "{{ args.quantity }}"
        expires_on: "{{ args.expires_on }}"
        active: true
        url: "https://pay.centwick.example/{{ id }}"
  payment_link_deactivate:
    from: payment_links
    where: {id: "{{ args.id }}"}
    missing: "There is no payment link {{ args.id }}."
    update: {active: false}
  chargeback_list:
    from: chargebacks
    where: {remittance_id: "{{ args.remittance_id }}", status: "{{ args.status }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  chargeback_get:
    from: chargebacks
    where: {id: "{{ args.id }}"}
    missing: "There is no chargeback {{ args.id }}."
  chargeback_contest:
    from: chargebacks
    where: {id: "{{ args.id }}", status: needs_response}
    missing: "There is no chargeback {{ args.id }} whose status is needs_response."
    update: {evidence: "{{ args.evidence }}", status: under_review}
  chargeback_accept:
    from: chargebacks
    where: {id: "{{ args.id }}", status: needs_response}
    missing: "There is no chargeback {{ args.id }} whose status is needs_response."
    update: {status: lost}
  payout_list:
    from: payouts
    where: {status: "{{ args.status }}", date: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  payout_get:
    from: payouts
    where: {id: "{{ args.id }}"}
    missing: "There is no payout {{ args.id }}."
  balance_get:
    text: "{{ state.balance }}"
  report_aging_get:
    from: receivables
    where: {status: open}
    structured:
      as_of: "{{ state.organization.today }}"
      current_cents: "{{ items|selectattr('days_overdue', 'ge', 0)|selectattr('days_overdue', 'le', 0)|map(attribute='balance_cents')|sum }}"
      days_1_to_30_cents: "{{ items|selectattr('days_overdue', 'ge', 1)|selectattr('days_overdue', 'le', 30)|map(attribute='balance_cents')|sum }}"
      days_31_to_60_cents: "{{ items|selectattr('days_overdue', 'ge', 31)|selectattr('days_overdue', 'le', 60)|map(attribute='balance_cents')|sum }}"
      over_60_days_cents: "{{ items|selectattr('days_overdue', 'ge', 61)|map(attribute='balance_cents')|sum }}"
  report_revenue_get:
    from: receivables
    where:
      status: {any: [open, paid, written_off]}
      issued_on: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}
    structured: {billed_cents: "{{ items|map(attribute='total_cents')|sum }}", receivables: "{{ total }}"}
  report_collections_get:
    from: remittances
    where: {status: succeeded, date: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}}
    structured: {collected_cents: "{{ items|map(attribute='amount_cents')|sum }}", remittances: "{{ total }}"}
  export_create:
    from: exports
    add:
      id: "exp_0{{ call }}"
      kind: "{{ args.kind }}"
      format: "{{ args.format or 'csv' }}"
      date_from: "{{ args.date_from }}"
      date_to: "{{ args.date_to }}"
      status: queued
  export_get:
    - if: "(state.exports|selectattr('id', 'eq', args.id)|first).status == 'queued'"
      from: exports
      where: {id: "{{ args.id }}"}
      missing: "There is no export {{ args.id }}."
      update: {status: running}
    - from: exports
      where: {id: "{{ args.id }}"}
      missing: "There is no export {{ args.id }}."
      update: {status: done, url: "https://files.centwick.example/{{ item.id }}-k7q2.{{ item.format }}"}
  webhook_list:
    from: webhooks
    where: {enabled: "{{ args.enabled }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  webhook_create:
    from: webhooks
    add: {id: "wh_{{ id }}", url: "{{ args.url }}", events: "{{ args.events }}", enabled: true}
  webhook_update:
    from: webhooks
    where: {id: "{{ args.id }}"}
    missing: "There is no webhook {{ args.id }}."
    update: {url: "{{ args.url }}", events: "{{ args.events }}", enabled: "{{ args.enabled }}"}
  webhook_delete:
    from: webhooks
    where: {id: "{{ args.id }}"}
    missing: "There is no webhook {{ args.id }}."
    remove: true
    structured: {id: "{{ args.id }}", deleted: true}
  event_list:
    from: events
    where:
      type: "{{ args.type }}"
      object_id: "{{ args.object_id }}"
      date: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  event_get:
    from: events
    where: {id: "{{ args.id }}"}
    missing: "There is no event {{ args.id }}."
  note_list:
    from: notes
    where: {account_id: "{{ args.account_id }}"}
    page: "{{ [args.limit or 100, state.page_size]|min }}"
  note_create:
    - if: "args.account_id not in state.accounts|map(attribute='id')"
      error: "There is no account {{ args.account_id }}."
    - from: notes
      add: {id: "note_{{ id }}", account_id: "{{ args.account_id }}", body: "{{ args.body }}"}
  organization_get:
    text: "{{ state.organization }}"
  organization_update:
    set: {organization: "{{ dict(state.organization, **args) }}"}
    text: "{{ state.organization }}"
